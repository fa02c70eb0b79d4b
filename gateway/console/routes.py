"""The console's endpoints. Its files hold nothing of the plant and are open to all; the rest is under /v1."""

import secrets
import time
from importlib.resources import files
from pathlib import PurePath

from aiohttp import web

from gateway.api.admission import CALLER, operator_name
from gateway.api.replies import json_response
from gateway.console import trends
from gateway.console.safe_area import SafeArea
from gateway.console.vetoes import Vetoes
from gateway.service import orders
from gateway.service.availability import why_no_state
from gateway.service.control.inbox import Refused
from gateway.service.running import Service

STALE_SECONDS = 3.0
"""Beyond two periods, without a new reading. Even a lockstep plant that nobody drives is read four times a second."""

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Console:
    """Consoles ask and are answered. Nothing is pushed, so a slow or vanished one leaves nothing waiting here."""

    def __init__(self, service: Service) -> None:
        self._parts, self._views, self._lull = service.parts, service.views, service.lull
        self._trends = trends.Trends()
        self._vetoes = Vetoes(service.parts.guard, service.views)
        self._area = SafeArea(service.parts.guard, service.parts.clock.until_lull)
        self._run = secrets.token_hex(8)
        found = files("gateway.console").joinpath("static").iterdir()
        self._files = {each.name: each.read_bytes() for each in found if PurePath(each.name).suffix in _TYPES}
        service.loop.listeners.append(self._trends.add)
        service.loop.before_outcome = self._vetoes.add

    def attach(self, app: web.Application) -> None:
        """To the API's application, which checks tokens and origins."""
        app.on_cleanup.append(self._close)
        app.add_routes(
            [
                web.get("/", self._file),
                web.get("/console/{name}", self._file),
                web.get("/v1/console/feed", self._feed),
                web.get("/v1/console/map", self._map),
                web.post("/v1/console/take-off", self._take_off),
            ]
        )

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        if name not in self._files:
            raise web.HTTPNotFound
        kind = _TYPES[PurePath(name).suffix]
        return web.Response(body=self._files[name], content_type=kind, charset="utf-8", headers=_HEADERS)

    async def _feed(self, request: web.Request) -> web.Response:
        """All that is new since the answer whose `cursor` comes back as the query. After a restart, everything."""
        await self._lull()
        known = request.query.get("run") == self._run
        steps, vetoes = (_number(request, key) if known else 0 for key in ("steps", "vetoes"))
        frame = {
            "cursor": {"run": self._run, "steps": self._trends.count, "vetoes": self._vetoes.count},
            "caller": request[CALLER]._asdict(),
            "status": self._views.status(),
            "doubt": self._doubt(),
            "admitted": orders.agent_admitted(self._parts),
            "steps": self._trends.after(steps),
            "vetoes": self._vetoes.after(vetoes),
        }
        opening = {} if known else {"spec": self._views.spec(), "columns": trends.COLUMNS}
        return json_response(frame | opening)

    async def _map(self, request: web.Request) -> web.Response:
        axes, count = (_number(request, "x"), _number(request, "y")), len(self._parts.file.names)
        if axes[0] == axes[1] or max(axes) >= count:
            raise Refused("malformed", f"x and y must be two different signals, from 0 to {count - 1}.")
        await self._lull()
        now = self._parts.perception.now
        return json_response({"map": self._area.latest(axes, now.readout.state) if now and not self._doubt() else None})

    async def _take_off(self, request: web.Request) -> web.Response:
        await orders.take_agent_off(self._parts, operator_name(request), "taken off at the console")
        return json_response(self._views.status())

    def _doubt(self) -> str | None:
        """Why the state must not be shown as live."""
        now = self._parts.perception.now
        if (why := why_no_state(self._parts)) or now is None:
            return why
        age = time.monotonic() - now.readout.seen
        if age > STALE_SECONDS + 2 * (self._parts.period or 0):
            return f"The gateway has not read the plant for {age:.0f} s."
        return None

    async def _close(self, app: web.Application) -> None:
        self._area.close()


def _number(request: web.Request, key: str) -> int:
    text = request.query.get(key, "")
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Refused("malformed", f"{key} must be a whole number.")
    return int(text)
