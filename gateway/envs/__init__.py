"""Gymnasium's side of the shield: an env for a running gateway, and a wrapper for any env."""

from gateway.envs.gateway_env import GatewayEnv
from gateway.envs.shield_wrapper import ShieldWrapper

__all__ = ["GatewayEnv", "ShieldWrapper"]
