"""`/v1/ws`: steps as WebSocket messages."""

import asyncio
import contextlib
from collections.abc import Awaitable

from aiohttp import WSCloseCode, WSMessage, WSMsgType, web

from gateway.api.admission import CALLER, Admission
from gateway.api.messages import MAX_BYTES
from gateway.api.rate_limit import RateLimit
from gateway.api.replies import as_json, refusal_body
from gateway.api.seat import SOCKET_LEASE
from gateway.api.steps import Steps
from gateway.service.control.inbox import Refused
from gateway.service.running import Service
from gateway.service.views import View

PING_PATIENCE = 1.0
"""Seconds. Where a step takes longer, pings are answered meanwhile, or clients would give the connection up."""
MAX_SOCKETS = 32
MAX_UNAWAITED = 20
"""Messages in a row that are no step and were sent without waiting for an answer. Then the WebSocket is closed."""

_DATA = (WSMsgType.TEXT, WSMsgType.BINARY)


class WebSockets:
    def __init__(self, service: Service, admission: Admission, steps: Steps) -> None:
        self._views, self._admission, self._steps = service.views, admission, steps
        self._slow = (service.parts.period or 0) > PING_PATIENCE
        self._open: set[web.WebSocketResponse] = set()

    async def handle(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=MAX_BYTES, compress=False, autoping=False, timeout=1)
        if not socket.can_prepare(request):
            raise Refused("malformed", "This endpoint takes a WebSocket.")
        if len(self._open) >= MAX_SOCKETS:
            raise Refused("too_many", f"{MAX_SOCKETS} WebSockets are open already.")
        self._open.add(socket)
        try:
            await socket.prepare(request)
            await self._converse(request, socket)
        except (ConnectionError, Refused):  # the agent has gone, or floods through many connections
            pass
        finally:
            self._steps.seat.leave(id(socket))
            self._open.discard(socket)
        return socket

    async def close_all(self, app: web.Application) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                await asyncio.gather(*(socket.close(code=WSCloseCode.GOING_AWAY) for socket in self._open))

    async def _converse(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        caller, unawaited, turned = request[CALLER], 0, asyncio.Event()
        limit = self._admission.limit(caller)
        turned.set()
        async for message in socket:
            revoked = caller.operator and self._admission.caller(request) is None
            if revoked or message.type is WSMsgType.ERROR:
                return
            unawaited = 0 if turned.is_set() else unawaited + 1
            if unawaited > MAX_UNAWAITED and request.transport:
                request.transport.abort()  # a polite close would have to read all that the client has sent
                return
            await limit.turn()
            if await self._answer(socket, message, limit):
                turned.set()
            else:  # a message that is there before the event loop has come round was sent without waiting
                turned = asyncio.Event()
                asyncio.get_running_loop().call_soon(turned.set)

    async def _answer(self, socket: web.WebSocketResponse, message: WSMessage, limit: RateLimit) -> bool:
        """Whether the message made a step."""
        if message.type not in _DATA:
            if message.type is WSMsgType.PING:
                await socket.pong(message.data)
            return False
        try:
            step = self._steps.take(message.data, id(socket), SOCKET_LEASE, limit)
            reply = await (_answering_pings(socket, step) if self._slow else step)
        except Refused as refusal:
            reply = refusal_body(refusal, self._views)
        await socket.send_frame(as_json(reply), WSMsgType.TEXT)
        return "error" not in reply


async def _answering_pings(socket: web.WebSocketResponse, step: Awaitable[View]) -> View:
    async def listen() -> None:
        for _ in range(MAX_UNAWAITED):
            message = await socket.receive()
            if message.type is WSMsgType.PING:
                await socket.pong(message.data)
            elif message.type in _DATA:
                await socket.send_json({"error": "busy", "message": "Wait for the answer to the last proposal."})
            elif message.type is not WSMsgType.PONG:
                return

    listening = asyncio.ensure_future(listen())
    try:
        return await step
    finally:
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)
