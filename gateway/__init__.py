"""A learned safety shield between a reinforcement-learning agent and a plant."""
