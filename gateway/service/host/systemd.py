"""Readiness and watchdog notification, as sd_notify(3) describes them."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """Does nothing unless a service manager asked for it, and never waits."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.setblocking(False)
            manager.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
