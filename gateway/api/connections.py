"""Takes connections, and keeps their number from using up the files that the plant's link and the journal need."""

import asyncio
import socket
import ssl

from aiohttp import web

MAX_CONNECTIONS = 256
HANDSHAKE_SECONDS = 5.0


class Connections:
    """When it is full, the oldest connection makes room, so that an operator always gets in. One that has shown a
    token goes last."""

    def __init__(self) -> None:
        self._vouched: set[object] = set()

    def vouch_for(self, connection: object) -> None:
        self._vouched.add(connection)

    async def open(self, runner: web.AppRunner, bound: socket.socket, tls: ssl.SSLContext | None) -> asyncio.Server:
        server = runner.server
        assert server is not None

        def admit() -> asyncio.Protocol:
            present = [each for each in server.connections if each.transport]
            self._vouched.intersection_update(present)
            present.sort(key=lambda each: each in self._vouched)
            for each in present[: max(len(present) + 1 - MAX_CONNECTIONS, 0)]:
                each.force_close()
            return server()

        return await asyncio.get_running_loop().create_server(
            admit, sock=bound, ssl=tls, ssl_handshake_timeout=HANDSHAKE_SECONDS if tls else None
        )
