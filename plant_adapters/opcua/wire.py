"""Requests whose parameters are encoded ahead of time, and their way over asyncua's secure channel.

A control loop asks the same things at every step. asyncua would build and encode them afresh each time, and make
several objects of each value in the answer. Layouts are those of OPC UA Part 6, 5.2.
"""

import asyncio
import re
import struct
import time
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from asyncua import ua
from asyncua.common.utils import Buffer
from asyncua.ua.ua_binary import Primitives, nodeid_from_binary, nodeid_to_binary, struct_from_binary, struct_to_binary
from asyncua.ua.uatypes import EPOCH_AS_FILETIME

from plant_adapters.opcua import numbers
from plant_adapters.protocol import Reading

T = TypeVar("T")

_HEADER = struct.Struct("<qIIiI3x")
"""A RequestHeader after its token: time, handle, diagnostics wanted, audit entry, timeout, and no further header."""
_NO_DIAGNOSTICS, _NULL_STRING = 0, -1
_LARGEST_HANDLE = 2**32 - 1
_NOTHING_TO_TELL = re.compile(rb"\x01\0.{14}\0{5}(?:\0{4}|\xff{4})\0{3}", re.DOTALL)
"""An answer's type, time and handle, then: result Good, no diagnostics, no strings, and no further header."""


class Request(NamedTuple, Generic[T]):
    name: str
    type_id: bytes
    parameters: bytes
    size: int
    """How many nodes it names."""
    results: Callable[[Buffer, int], Sequence[T]]
    """Decodes so many results from the answer."""


def encoded(request: Any, size: int, result: Any) -> Request[Any]:
    """From one of asyncua's requests, whose answer is an array of its type `result`."""
    return Request(
        type(request).__name__.removesuffix("Request").lower(),
        nodeid_to_binary(request.TypeId),
        struct_to_binary(request.Parameters),
        size,
        lambda data, count: [struct_from_binary(result, data) for _ in range(count)],
    )


def read_request(items: Sequence[tuple[ua.NodeId, ua.AttributeIds]]) -> Request[ua.DataValue]:
    """MaxAge 0 asks for the device's value, not the server's cache. Timestamps are not asked for: clocks are off."""
    nodes = [ua.ReadValueId(NodeId=node, AttributeId=attribute) for node, attribute in items]
    parameters = ua.ReadParameters(MaxAge=0, TimestampsToReturn=ua.TimestampsToReturn.Neither, NodesToRead=nodes)
    return encoded(ua.ReadRequest(Parameters=parameters), len(items), ua.DataValue)


def readings_request(nodes: Sequence[ua.NodeId]) -> Request[Reading]:
    request: Request[Any] = read_request([(node, ua.AttributeIds.Value) for node in nodes])
    return request._replace(results=lambda data, count: numbers.readings(bytes(data), count))


def write_target(node: ua.NodeId) -> bytes:
    """A WriteValue up to its last field, which is the value."""
    item = ua.WriteValue(NodeId=node, AttributeId=ua.AttributeIds.Value)
    return bytes(struct_to_binary(item).removesuffix(struct_to_binary(item.Value)))


_WRITE = nodeid_to_binary(ua.WriteRequest().TypeId)


def write_request(items: Sequence[bytes]) -> Request[int]:
    """Each item is a `write_target` followed by its encoded value. The results are status codes."""
    parameters = Primitives.Int32.pack(len(items)) + b"".join(items)
    return Request("write", _WRITE, parameters, len(items), Primitives.UInt32.unpack_array)


class Wire:
    """Shares the numbering and the security of asyncua's own requests, such as those that renew the channel."""

    def __init__(self, protocol: Any) -> None:
        """`protocol` is that of an asyncua client whose session is open."""
        self._protocol, self._loop = protocol, asyncio.get_running_loop()
        self._token: bytes = nodeid_to_binary(protocol.authentication_token)

    async def exchange(self, requests: Sequence[Request[Any]], deadline: float) -> list[Sequence[Any]]:
        """The results of each. All have left, in their order, before this first waits."""
        answers: list[asyncio.Future[Buffer]] = []
        timer, results = None, []
        try:
            answers += (self._send(request, deadline) for request in requests)
            timer = self._loop.call_later(deadline, _give_up, answers)
            for request, answer in zip(requests, answers, strict=True):
                pass_header(data := await answer)
                results.append(request.results(data, max(Primitives.Int32.unpack(data), 0)))
        finally:
            if timer:
                timer.cancel()
            for answer in answers:  # or one that has failed as well would be logged as never looked at
                answer.cancel()
        return results

    def _send(self, request: Request[T], deadline: float) -> "asyncio.Future[Buffer]":
        protocol = self._protocol
        if protocol.transport is None:
            raise ConnectionError("Connection is closed")
        protocol.revolve_security_token()
        number = protocol._request_id = protocol._request_id % _LARGEST_HANDLE + 1
        now = EPOCH_AS_FILETIME + time.time_ns() // 100
        header = _HEADER.pack(now, number, _NO_DIAGNOSTICS, _NULL_STRING, int(deadline * 1000))
        body = request.type_id + self._token + header + request.parameters
        protocol.transport.write(protocol._connection.message_to_binary(body, request_id=number))
        answer = protocol._callbackmap[number] = self._loop.create_future()
        return answer


def pass_header(answer: Buffer) -> None:
    """Move on to an answer's results, or raise why it has none."""
    if header := _NOTHING_TO_TELL.match(bytes(answer)):
        answer.skip(header.end())
    else:
        nodeid_from_binary(answer)  # its type. A service fault has the same header, with a bad result
        struct_from_binary(ua.ResponseHeader, answer).ServiceResult.check()


def _give_up(answers: "list[asyncio.Future[Buffer]]") -> None:
    for answer in answers:
        if not answer.done():
            answer.set_exception(TimeoutError())
