"""Requests whose parameters are encoded ahead of time, and their way onto asyncua's secure channel.

A control loop asks the same things at every step, and asyncua would build and encode them afresh each time.
"""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from asyncua import ua
from asyncua.ua.ua_binary import Primitives, nodeid_to_binary, struct_to_binary


class Request(NamedTuple):
    name: str
    type_id: bytes
    parameters: bytes


def encoded(request: Any) -> Request:
    """From one of asyncua's requests."""
    name = type(request).__name__.removesuffix("Request").lower()
    return Request(name, nodeid_to_binary(request.TypeId), struct_to_binary(request.Parameters))


def read_request(items: Sequence[tuple[ua.NodeId, ua.AttributeIds]]) -> Request:
    """MaxAge 0 asks for the device's value, not the server's cache. Timestamps are not asked for: clocks are off."""
    nodes = [ua.ReadValueId(NodeId=node, AttributeId=attribute) for node, attribute in items]
    parameters = ua.ReadParameters(MaxAge=0, TimestampsToReturn=ua.TimestampsToReturn.Neither, NodesToRead=nodes)
    return encoded(ua.ReadRequest(Parameters=parameters))


_WRITE = encoded(ua.WriteRequest())


def write_target(node: ua.NodeId) -> bytes:
    """A WriteValue up to its last field, which is the value."""
    item = ua.WriteValue(NodeId=node, AttributeId=ua.AttributeIds.Value)
    return bytes(struct_to_binary(item).removesuffix(struct_to_binary(item.Value)))


def write_request(items: Sequence[bytes]) -> Request:
    """Each item is a `write_target` followed by its encoded value."""
    return Request(_WRITE.name, _WRITE.type_id, Primitives.Int32.pack(len(items)) + b"".join(items))


class Wire:
    """Shares the numbering and the security of asyncua's own requests, such as those that renew the channel."""

    def __init__(self) -> None:
        self._header = ua.RequestHeader()

    async def exchange(self, protocol: Any, request: Request, deadline: float) -> Any:
        """The answer's bytes. The request has left before this first waits."""
        loop = asyncio.get_running_loop()
        if protocol.transport is None:
            raise ConnectionError("Connection is closed")
        self._header.Timestamp = datetime.now(UTC)
        protocol._setup_request_header(self._header, deadline)
        protocol.revolve_security_token()
        protocol._request_id += 1
        body = request.type_id + struct_to_binary(self._header) + request.parameters
        message = protocol._connection.message_to_binary(body, request_id=protocol._request_id)
        answer = protocol._callbackmap[protocol._request_id] = loop.create_future()
        protocol.transport.write(message)
        timer = loop.call_later(deadline, _give_up, answer)
        try:
            data = await answer
        finally:
            timer.cancel()
        protocol.check_answer(data, request.name)
        return data


def _give_up(answer: "asyncio.Future[Any]") -> None:
    if not answer.done():
        answer.set_exception(TimeoutError())
