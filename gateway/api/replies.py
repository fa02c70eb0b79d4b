"""Answers and refusals, as JSON."""

from typing import Any

import orjson
from aiohttp import web

from gateway.service.control.inbox import Refused
from gateway.service.views import View, Views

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


def as_json(body: Any) -> bytes:
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def json_response(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=as_json(body), status=status, content_type="application/json")


def refusal_body(refusal: Refused, views: Views) -> View:
    """Where the agent has to pick up from the present, that comes along."""
    body = {"error": refusal.code, "message": str(refusal), "status": STATUSES[refusal.code]}
    return body | views.what_is_known() if refusal.code in ("stale", "busy", "unavailable") else body
