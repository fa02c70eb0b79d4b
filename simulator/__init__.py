"""Simulated plants as Gymnasium envs, and an OPC UA server for any of them."""
