"""The API's endpoints."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gateway.api import messages
from gateway.api.admission import CALLER, Admission, operator_name
from gateway.api.connections import Connections
from gateway.api.replies import json_response
from gateway.api.seat import HTTP_LEASE
from gateway.api.steps import Steps
from gateway.api.websocket import WebSockets
from gateway.errors import UserError
from gateway.journal import Kind
from gateway.service import orders
from gateway.service.control.inbox import Refused
from gateway.service.host.tokens import OPERATOR
from gateway.service.running import Service
from gateway.service.status.authority import Mode

BODY_SECONDS = 10.0


class Api:
    def __init__(self, service: Service, connections: Connections) -> None:
        self._service, self._parts, self._views = service, service.parts, service.views
        self._admission, self._steps = Admission(service, connections), Steps(service)
        self._token_changes = asyncio.Lock()
        sockets = WebSockets(service, self._admission, self._steps)
        self.app = web.Application(middlewares=[self._admission.middleware], client_max_size=messages.MAX_BYTES)
        self.app.on_shutdown.append(sockets.close_all)
        self.app.add_routes(
            [
                web.get("/healthz", self._health),
                web.get("/readyz", self._readiness),
                web.get("/metrics", self._metrics),
                web.get("/v1/spec", self._spec),
                web.get("/v1/state", self._state),
                web.get("/v1/status", self._status),
                web.post("/v1/step", self._step),
                web.get("/v1/ws", sockets.handle),
                web.post("/v1/mode", self._mode),
                web.post("/v1/surprise", self._surprise),
                web.get("/v1/tokens", self._list_tokens),
                web.post("/v1/tokens/{change:issue|revoke}", self._change_token),
            ]
        )

    async def _health(self, request: web.Request) -> web.Response:
        return json_response({"healthy": self._service.healthy}, 200 if self._service.healthy else 503)

    async def _readiness(self, request: web.Request) -> web.Response:
        ready = self._views.status()["ready"]
        return json_response({"ready": ready}, 200 if ready else 503)

    async def _metrics(self, request: web.Request) -> web.Response:
        await self._service.lull()
        return web.Response(body=self._parts.metrics.page(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def _spec(self, request: web.Request) -> web.Response:
        return json_response(self._views.spec())

    async def _state(self, request: web.Request) -> web.Response:
        return json_response(self._views.state())

    async def _status(self, request: web.Request) -> web.Response:
        return json_response(self._views.status())

    async def _step(self, request: web.Request) -> web.Response:
        agent = (request.remote, request.headers.get("Gateway-Agent"))
        limit = self._admission.limit(request[CALLER])
        return json_response(await self._steps.take(await _body(request), agent, HTTP_LEASE, limit))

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


async def _body(request: web.Request) -> bytes:
    try:
        if request.content.is_eof():  # all of it is here, so no timer is needed
            return await request.read()
        async with asyncio.timeout(BODY_SECONDS):
            return await request.read()
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise Refused("malformed", "The request's body did not arrive whole.") from None
