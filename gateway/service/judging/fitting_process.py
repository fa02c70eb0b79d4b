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
from gateway.shield.learning.memory import Samples

LENGTH = struct.Struct("<Q")
"""Precedes each message. A question is the evidence in pieces, and then an empty message."""


def framed(message: bytes) -> bytes:
    return LENGTH.pack(len(message)) + message


def _flatten(array: Any) -> object:
    if isinstance(array, np.generic):
        return array.item()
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


def _read() -> bytes:
    header = sys.stdin.buffer.read(LENGTH.size)
    if not header:
        sys.exit()
    return sys.stdin.buffer.read(*LENGTH.unpack(header))


def _answer(question: list[bytes]) -> bytes:
    try:
        pieces = [_QUESTIONS.decode(each) for each in question]
        samples = Samples(*map(np.concatenate, zip(*(each.samples for each in pieces), strict=True)))
        return encode(fit_dynamics(pieces[0]._replace(samples=samples)))
    except Exception:  # the gateway then tries the fit itself, and reports what goes wrong
        return b""


def _serve() -> None:
    for number in stop_signals():  # Ctrl-C reaches the whole group, and the gateway still has its way home to go
        signal.signal(number, signal.SIG_IGN)
    with socket.socket(fileno=sys.stdin.fileno()) as gateway, threadpool_limits(1):
        give_way()
        while True:
            gateway.sendall(framed(_answer(list(iter(_read, b"")))))


if __name__ == "__main__":
    _serve()
