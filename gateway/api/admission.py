"""What every request goes through: its token, its origin and its turn."""

from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from aiohttp import web

from gateway.api.connections import Connections
from gateway.api.messages import MAX_BYTES
from gateway.api.rate_limit import RateLimit
from gateway.api.replies import STATUSES, json_response, refusal_body
from gateway.service.control.inbox import Refused
from gateway.service.host.tokens import Caller
from gateway.service.running import Service

SCRAPE_COST = 10
"""In ordinary requests."""

CALLER = web.RequestKey("caller", Caller)
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Admission:
    """Everything under /v1 needs a token. It is taken from a header and never from a cookie, which another site's
    page could have a browser send."""

    def __init__(self, service: Service, connections: Connections) -> None:
        self._service, self._connections = service, connections
        self._probes, self._strangers, self._agents, self._operators = (RateLimit() for _ in range(4))

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            await self._admit(request)
            return await handler(request)
        except Refused as error:
            refusal = error
        except web.HTTPRequestEntityTooLarge:
            refusal = Refused("too_large", f"A request may be {MAX_BYTES} bytes long.")
        except web.HTTPNotFound:
            refusal = Refused("not_found", "There is no such endpoint.")
        except web.HTTPMethodNotAllowed as error:
            refusal = Refused("wrong_method", f"This endpoint takes {', '.join(sorted(error.allowed_methods))}.")
        response = json_response(refusal_body(refusal, self._service.views), STATUSES[refusal.code])
        if refusal.code == "unauthorised":
            response.headers["WWW-Authenticate"] = "Bearer"
        elif refusal.code in ("too_many", "too_large"):
            response.force_close()
        return response

    def caller(self, request: web.Request) -> Caller | None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return self._service.tokens.caller(token.strip()) if scheme.lower() == "bearer" else None

    def limit(self, caller: Caller | None) -> RateLimit:
        """Apart, so that a flood by an agent or a stranger never delays an operator who wants it off."""
        return self._strangers if caller is None else self._operators if caller.operator else self._agents

    async def _admit(self, request: web.Request) -> None:
        caller, path = self.caller(request), request.path
        if caller is not None:
            self._connections.vouch_for(request.protocol)
        limit = self._probes if path == "/healthz" else self.limit(caller)
        await limit.turn(SCRAPE_COST if path == "/metrics" else 1)
        if path.startswith("/v1/"):
            if caller is None:
                advice = "Send the content of agent.token or operator.token as `Authorization: Bearer TOKEN`."
                raise Refused("unauthorised", f"The token is missing or wrong. {advice}")
            if "Origin" in request.headers and not _same_site(request):
                raise Refused("forbidden", "Requests from another site's page are refused.")
            request[CALLER] = caller


def operator_name(request: web.Request) -> str:
    if not request[CALLER].operator:
        raise Refused("forbidden", "This needs an operator's token, such as operator.token.")
    return request[CALLER].name


def _same_site(request: web.Request) -> bool:
    try:
        return urlsplit(request.headers["Origin"]).netloc == request.host
    except ValueError:
        return False
