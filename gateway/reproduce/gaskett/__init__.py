"""Gaskett, "Reinforcement learning under circumstances beyond its control"."""
