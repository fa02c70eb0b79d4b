"""The API's endpoints."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Any
from urllib.parse import urlsplit

import orjson
from aiohttp import WSCloseCode, WSMessage, WSMsgType, web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gateway.api import messages
from gateway.api.door import Door
from gateway.api.pace import Pace
from gateway.api.seat import HTTP_LEASE, SOCKET_LEASE, Seat
from gateway.errors import UserError
from gateway.journal import Kind
from gateway.service import orders
from gateway.service.authority import Mode
from gateway.service.desk import Refused
from gateway.service.running import Service
from gateway.service.tokens import OPERATOR, Caller
from gateway.service.views import View

STATUSES = {
    "malformed": 400,
    "unauthorised": 401,
    "forbidden": 403,
    "not_found": 404,
    "wrong_method": 405,
    "stale": 409,
    "busy": 409,
    "refused": 409,
    "too_large": 413,
    "too_many": 429,
    "unavailable": 503,
}
PING_PATIENCE = 1.0
"""Seconds. Where a step takes longer, pings are answered meanwhile, or clients would give the connection up."""
MAX_SOCKETS = 32
MAX_UNAWAITED = 20
"""Messages in a row that are no step and were sent without waiting for an answer. Then the WebSocket is closed."""
SCRAPE_COST = 10
"""In ordinary requests."""
BODY_SECONDS = 10.0

CALLER = web.RequestKey("caller", Caller)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Api:
    """Everything under /v1 needs a token. It is taken from a header and never from a cookie, which another site's
    page could have a browser send."""

    def __init__(self, service: Service) -> None:
        self._service, self._parts, self._views = service, service.parts, service.views
        self._proposals = messages.Proposals(self._parts.file, self._parts.guard.shield.check)
        self._seat = Seat(self._parts.file.plant.seconds)
        self._probes, self._strangers, self._agents, self._operators = Pace(), Pace(), Pace(), Pace()
        self.door = Door()
        self._sockets: set[web.WebSocketResponse] = set()
        self._token_changes = asyncio.Lock()
        self.app = web.Application(middlewares=[self._admit], client_max_size=messages.MAX_BYTES)
        self.app.on_shutdown.append(self._close_sockets)
        self.app.add_routes(
            [
                web.get("/healthz", self._health),
                web.get("/readyz", self._readiness),
                web.get("/metrics", self._metrics),
                web.get("/v1/spec", self._spec),
                web.get("/v1/state", self._state),
                web.get("/v1/status", self._status),
                web.post("/v1/step", self._step),
                web.get("/v1/ws", self._socket),
                web.post("/v1/mode", self._mode),
                web.post("/v1/surprise", self._surprise),
                web.get("/v1/tokens", self._list_tokens),
                web.post("/v1/tokens/{change:issue|revoke}", self._change_token),
            ]
        )

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        caller = self._caller(request)
        try:
            if caller is not None:
                self.door.vouch_for(request.protocol)
            pace = self._probes if request.path == "/healthz" else self._pace(caller)
            await pace.turn(SCRAPE_COST if request.path == "/metrics" else 1)
            if request.path.startswith("/v1/"):
                if caller is None:
                    advice = "Send the content of agent.token or operator.token as `Authorization: Bearer TOKEN`."
                    raise Refused("unauthorised", f"The token is missing or wrong. {advice}")
                if "Origin" in request.headers and not _same_site(request):
                    raise Refused("forbidden", "Requests from another site's page are refused.")
                request[CALLER] = caller
            return await handler(request)
        except Refused as error:
            refusal = error
        except web.HTTPRequestEntityTooLarge:
            refusal = Refused("too_large", f"A request may be {messages.MAX_BYTES} bytes long.")
        except web.HTTPNotFound:
            refusal = Refused("not_found", "There is no such endpoint.")
        except web.HTTPMethodNotAllowed as error:
            refusal = Refused("wrong_method", f"This endpoint takes {', '.join(sorted(error.allowed_methods))}.")
        response = json_response(self._refusal(refusal), STATUSES[refusal.code])
        if refusal.code == "unauthorised":
            response.headers["WWW-Authenticate"] = "Bearer"
        elif refusal.code in ("too_many", "too_large"):
            response.force_close()
        return response

    def _caller(self, request: web.Request) -> Caller | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return self._service.tokens.caller(token.strip()) if scheme.lower() == "bearer" else None

    def _pace(self, caller: Caller | None) -> Pace:
        """Apart, so that a flood by an agent or a stranger never delays an operator who wants it off."""
        return self._strangers if caller is None else self._operators if caller.operator else self._agents

    def _refusal(self, refusal: Refused) -> View:
        body = {"error": refusal.code, "message": str(refusal), "status": STATUSES[refusal.code]}
        if refusal.code not in ("stale", "busy", "unavailable"):
            return body
        return body | (self._views.standing() if self._views.unseen() else self._views.state())

    async def _health(self, request: web.Request) -> web.Response:
        return json_response({"healthy": self._service.healthy}, 200 if self._service.healthy else 503)

    async def _readiness(self, request: web.Request) -> web.Response:
        ready = self._views.status()["ready"]
        return json_response({"ready": ready}, 200 if ready else 503)

    async def _metrics(self, request: web.Request) -> web.Response:
        return web.Response(body=self._parts.metrics.page(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def _spec(self, request: web.Request) -> web.Response:
        return json_response(self._views.spec())

    async def _state(self, request: web.Request) -> web.Response:
        return json_response(self._views.state())

    async def _status(self, request: web.Request) -> web.Response:
        return json_response(self._views.status())

    async def _step(self, request: web.Request) -> web.Response:
        agent = (request.remote, request.headers.get("Gateway-Agent"))
        return json_response(await self._propose(await _body(request), request[CALLER], agent, HTTP_LEASE))

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=messages.MAX_BYTES, compress=False, autoping=False, timeout=1)
        if not socket.can_prepare(request):
            raise Refused("malformed", "This endpoint takes a WebSocket.")
        if len(self._sockets) >= MAX_SOCKETS:
            raise Refused("too_many", f"{MAX_SOCKETS} WebSockets are open already.")
        self._sockets.add(socket)
        try:
            await socket.prepare(request)
            await self._converse(request, socket)
        except (ConnectionError, Refused):  # the agent has gone, or floods through many connections
            pass
        finally:
            self._seat.leave(id(socket))
            self._sockets.discard(socket)
        return socket

    async def _converse(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        caller, unawaited, turned = request[CALLER], 0, asyncio.Event()
        turned.set()
        async for message in socket:
            if message.type is WSMsgType.ERROR or (caller.operator and self._caller(request) is None):  # revoked
                return
            unawaited = 0 if turned.is_set() else unawaited + 1
            if unawaited > MAX_UNAWAITED and request.transport:
                request.transport.abort()  # a polite close would have to read all that the client has sent
                return
            await self._pace(caller).turn()
            if await self._answer(socket, message, caller):
                turned.set()
            else:  # a message that is there before the event loop has come round was sent without waiting
                turned = asyncio.Event()
                asyncio.get_running_loop().call_soon(turned.set)

    async def _answer(self, socket: web.WebSocketResponse, message: WSMessage, caller: Caller) -> bool:
        """Whether the message made a step."""
        if message.type is WSMsgType.PING:
            await socket.pong(message.data)
        if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
            return False
        try:
            step = self._propose(message.data, caller, id(socket), SOCKET_LEASE)
            slow = (self._parts.file.plant.seconds or 0) > PING_PATIENCE
            reply = await (_answering_pings(socket, step) if slow else step)
        except Refused as refusal:
            reply = self._refusal(refusal)
        await socket.send_frame(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY), WSMsgType.TEXT)
        return "error" not in reply

    async def _propose(self, body: bytes | str, caller: Caller, agent: Hashable, lease: float) -> View:
        arrived = time.monotonic()
        step, action = self._proposals.read(body)
        await self._seat.take(agent)
        if why := self._views.unavailable():
            raise Refused("unavailable", why)
        now, desk = self._parts.perception.now, self._parts.desk
        desk.hear()
        if now is None or step != now.step:
            raise Refused("stale", f"The proposal is for step {step}, but the plant is at step {now and now.step}.")
        self._seat.keep(agent, lease)
        reply = await desk.propose(action, arrived)
        self._seat.keep(agent, lease)
        self._pace(caller).refund(2)  # the step itself, and a look at the state before it
        return reply

    async def _mode(self, request: web.Request) -> web.Response:
        who = operator_name(request)
        mode, note = messages.order(await _body(request), "mode", list(Mode))
        await orders.set_mode(self._parts, Mode(mode), who, note)
        return json_response(self._views.status())

    async def _surprise(self, request: web.Request) -> web.Response:
        who = operator_name(request)
        answer, note = messages.order(await _body(request), "answer", ("accept", "discard"))
        await orders.answer_surprise(self._parts, answer == "accept", who, note)
        return json_response(self._views.status())

    async def _list_tokens(self, request: web.Request) -> web.Response:
        operator_name(request)
        return json_response({"tokens": self._service.tokens.issued()})

    async def _change_token(self, request: web.Request) -> web.Response:
        # Or an operator could mint a spare token, and outlast the revocation of their own.
        if operator_name(request) != OPERATOR:
            raise Refused("forbidden", "Only operator.token issues and revokes tokens.")
        change, tokens = request.match_info["change"], self._service.tokens
        name, note = messages.order(await _body(request), "name", None)
        try:
            async with self._token_changes:
                token = await asyncio.to_thread(tokens.change, change, name)
        except (UserError, OSError) as error:
            raise Refused("refused", str(error)) from error
        self._parts.recorder.note(Kind.TOKEN, name=name, change=change, who=OPERATOR, note=note)
        await self._parts.recorder.commit()
        return json_response({"name": name, "token": token})

    async def _close_sockets(self, app: web.Application) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0.5):
                await asyncio.gather(*(socket.close(code=WSCloseCode.GOING_AWAY) for socket in self._sockets))


def json_response(body: Any, status: int = 200) -> web.Response:
    content = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    return web.Response(body=content, status=status, content_type="application/json")


async def _body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(BODY_SECONDS):
            return await request.read()
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise Refused("malformed", "The request's body did not arrive whole.") from None


def operator_name(request: web.Request) -> str:
    if not request[CALLER].operator:
        raise Refused("forbidden", "This needs an operator's token, such as operator.token.")
    return request[CALLER].name


def _same_site(request: web.Request) -> bool:
    try:
        return urlsplit(request.headers["Origin"]).netloc == request.host
    except ValueError:
        return False


async def _answering_pings(socket: web.WebSocketResponse, step: Awaitable[dict[str, Any]]) -> dict[str, Any]:
    async def listen() -> None:
        for _ in range(MAX_UNAWAITED):
            message = await socket.receive()
            if message.type is WSMsgType.PING:
                await socket.pong(message.data)
            elif message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                await socket.send_json({"error": "busy", "message": "Wait for the answer to the last proposal."})
            elif message.type is not WSMsgType.PONG:
                return

    listening = asyncio.ensure_future(listen())
    try:
        return await step
    finally:
        listening.cancel()
        await asyncio.gather(listening, return_exceptions=True)
