"""A pushing agent through a real gateway process, for tests of the server behind it."""

import contextlib
import time

from gateway.cli import launch
from gateway.client import Client, Stale, Unavailable


@contextlib.contextmanager
def serving(plant_file, data):
    with launch.gateway(plant_file, data, "--mode=active"), Client.from_data(data) as client:
        yield client


def push(client, steps):
    """The replies to `steps` proposals of more fuel. Waits while the plant is out of reach."""
    replies, step, patience = [], 0, time.monotonic() + 60
    while len(replies) < steps:
        assert time.monotonic() < patience, client.status()
        try:
            replies.append(client.step(step, "increase"))
            step = replies[-1]["step"]
        except Stale as refusal:
            step = refusal.reply["step"]
        except Unavailable:
            time.sleep(0.05)
    return replies
