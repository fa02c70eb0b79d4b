"""Hans, Schneegaß, Schäfer and Udluft, "Safe Exploration for Reinforcement Learning"."""
