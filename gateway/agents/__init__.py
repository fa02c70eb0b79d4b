"""Agents and learners: ordinary clients of the gateway, with no back door to the plant."""
