"""The child of `Fitter`, and their messages. It ends when its socket closes, so it never outlives a gateway by long."""

import signal
import socket
import struct
import sys
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from gateway.service.host.priority import give_way
from gateway.service.host.signals import stop_signals
from gateway.shield.learning.dynamics import Dynamics
from gateway.shield.learning.evidence import Evidence
from gateway.shield.learning.identification import fit_dynamics

LENGTH = struct.Struct("<Q")
"""Precedes each message."""


def _flatten(array: Any) -> object:
    return array.dtype.str, array.shape, np.ascontiguousarray(array).data


def _rebuild(_: type, flat: Any) -> object:
    dtype, shape, content = flat
    return np.frombuffer(content, dtype).reshape(shape).copy()


def encode(message: Evidence | Dynamics | None) -> bytes:
    return msgspec.msgpack.encode(message, enc_hook=_flatten)


_QUESTIONS = msgspec.msgpack.Decoder(Evidence, dec_hook=_rebuild)
_ANSWERS: msgspec.msgpack.Decoder[Dynamics | None] = msgspec.msgpack.Decoder(Dynamics | None, dec_hook=_rebuild)


def decode_answer(answer: bytes) -> Dynamics | None:
    return _ANSWERS.decode(answer)


def _answer(question: bytes) -> bytes:
    try:
        return encode(fit_dynamics(_QUESTIONS.decode(question)))
    except Exception:  # the gateway meets the same error in its own fit, and can report it
        return b""


def _serve() -> None:
    for number in stop_signals():  # Ctrl-C reaches the whole group, and the gateway still has its way home to go
        signal.signal(number, signal.SIG_IGN)
    with socket.socket(fileno=sys.stdin.fileno()) as gateway, threadpool_limits(1):
        give_way()
        while header := sys.stdin.buffer.read(LENGTH.size):
            answer = _answer(sys.stdin.buffer.read(*LENGTH.unpack(header)))
            gateway.sendall(LENGTH.pack(len(answer)) + answer)


if __name__ == "__main__":
    _serve()
