"""The client's WebSocket: one request, one reply, on the caller's own thread."""

import contextlib
import os
import selectors
import socket
import ssl
import time
from collections.abc import Mapping
from typing import Any

import orjson
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import Event, State
from websockets.uri import WebSocketURI

from gateway.polling import Polling

POLL_SECONDS = 0.003 if hasattr(os, "sched_yield") else 0.0
"""For a reply in lockstep. Between looks, whoever else wants the processor gets it."""


class Channel:
    """Uses websockets' bare protocol: its ready-made client passes every reply through a second thread.

    Whatever goes wrong with the connection is an OSError.
    """

    def __init__(
        self,
        address: tuple[str, int],
        path: str,
        headers: Mapping[str, str],
        tls: ssl.SSLContext | None,
        timeout: float,
        *,
        lockstep: bool,
    ) -> None:
        self._polling = Polling(POLL_SECONDS if lockstep else 0.0)
        self._protocol = ClientProtocol(WebSocketURI(tls is not None, *address, path, ""))
        self._socket = socket.create_connection(address, timeout)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if tls:
                self._socket = tls.wrap_socket(self._socket, server_hostname=address[0])
            request = self._protocol.connect()
            request.headers.update(headers)
            self._protocol.send_request(request)
            while self._protocol.state is State.CONNECTING:
                self._exchange()
            self._selector = selectors.DefaultSelector()
            self._selector.register(self._socket, selectors.EVENT_READ)
        except BaseException:
            self._socket.close()
            raise

    def ask(self, request: Mapping[str, Any]) -> dict[str, Any]:
        if self._protocol.state is not State.OPEN:
            raise ConnectionError("it closed the connection")
        self._protocol.send_text(orjson.dumps(request, default=dict, option=orjson.OPT_SERIALIZE_NUMPY))
        self._flush()
        with self._polling as until:
            while time.monotonic() < until and not self._selector.select(0):
                os.sched_yield()
        message = b""
        while True:
            for frame in self._exchange():
                if isinstance(frame, Frame) and frame.opcode in (Opcode.TEXT, Opcode.CONT):
                    message += frame.data
                    if frame.fin:
                        reply: dict[str, Any] = orjson.loads(message)
                        return reply

    def close(self) -> None:
        with self._socket, self._selector, contextlib.suppress(OSError):
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(1000)
                self._flush()

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            self._socket.sendall(data)

    def _exchange(self) -> list[Event]:
        self._flush()
        data = self._socket.recv(65536)
        if not data:
            raise ConnectionError("it closed the connection")
        self._protocol.receive_data(data)
        if self._protocol.handshake_exc:
            raise ConnectionError(self._protocol.handshake_exc)
        return self._protocol.events_received()
