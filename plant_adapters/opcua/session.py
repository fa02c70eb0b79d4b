"""One OPC UA session, which never reconnects or repeats a request by itself, and never outlasts a deadline."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

from asyncua import Client, ua

from plant_adapters.opcua.security import Credentials, secure
from plant_adapters.opcua.wire import Request, Wire, read_request
from plant_adapters.protocol import PlantMismatch, PlantUnreachable

T = TypeVar("T")

CONNECT_SECONDS = 10.0
"""For the whole handshake. A small PLC takes seconds over its RSA."""
CLOSE_SECONDS = 0.5
SESSION_SECONDS = 30
"""Servers cap sessions, so one that a killed gateway left behind has to expire soon."""
NEVER = 1e9

REFUSALS = {
    "BadSecurityChecksFailed": "it may not trust the gateway's certificate yet",
    "BadCertificate": "it does not accept the gateway's certificate",
    "BadSecurity": "it does not accept this kind of security",
    "BadUser": "it does not accept the login",
    "BadIdentityToken": "it does not accept the login, or asks for one",
}

# Every failure is reported to the caller, and at its debug level asyncua would log the login.
logging.getLogger("asyncua.client").setLevel(logging.CRITICAL + 1)
for name in ("asyncua.uaprotocol", "asyncua.common.connection", "asyncuagds"):
    logging.getLogger(name).setLevel(logging.CRITICAL + 1)


class _Client(Client):  # type: ignore[misc]
    async def open_secure_channel(self, renew: bool = False) -> None:
        try:
            await super().open_secure_channel(renew)
        except AssertionError as error:
            # asyncua trips over a refusal that comes as a service fault, as node-opcua's does, and loses its status.
            raise ua.uaerrors.BadSecurityChecksFailed from error
        # An answer in flight across a renewal carries the old token. asyncua compares that token's date, which is from
        # the server's clock, with its own clock, and drops the link if the server's is behind.
        channel = self.uaclient.protocol._connection
        channel.security_token.CreatedAt = channel.next_security_token.CreatedAt = datetime.now(UTC)


class TooManyOperations(PlantUnreachable):
    pass


class Session:
    def __init__(self, endpoint: str, credentials: Credentials | None = None) -> None:
        self.endpoint, self._credentials = endpoint, credentials
        # asyncua's own probe is off, since one slow answer to it would drop the link.
        self.client = _Client(endpoint, timeout=CONNECT_SECONDS, watchdog_intervall=NEVER)
        self.client.name = self.client.description = "safety-gateway"
        self.client.application_uri = self.client.product_uri = "urn:safety-gateway"
        self.client.session_timeout = SESSION_SECONDS * 1000
        self.namespaces: list[str] = []
        self.nodes_per_read = 1000
        self.nodes_per_write: int | None = None
        self._wire: Wire | None = None
        self._keeper: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def opening(self) -> AsyncIterator[None]:
        """Bounds the work of getting ready. On any failure it closes the session and says why."""
        try:
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    yield
            except BaseException:
                await self.close()
                raise
        except (PlantMismatch, PlantUnreachable):
            raise
        except TimeoutError:
            raise PlantUnreachable(f"{self.endpoint} did not answer within {CONNECT_SECONDS:g} s") from None
        except Exception as error:  # asyncua raises many kinds for a peer that is no OPC UA server
            status = type(error).__name__
            for start, cause in REFUSALS.items():
                if status.startswith(start):
                    raise PlantMismatch([f"{self.endpoint} refused the gateway ({status}): {cause}"]) from error
            raise PlantUnreachable(f"Cannot connect to {self.endpoint}: {str(error) or status}") from error

    async def offers(self) -> list[ua.EndpointDescription]:
        return list(await self.client.connect_and_get_server_endpoints() or ())

    async def open(self) -> None:
        """Call inside `opening`."""
        await secure(self.client, await self.offers(), self._credentials)
        await self.client.connect()
        self._wire = Wire(self.client.uaclient.protocol)
        self._keeper = asyncio.create_task(self._keep_alive())
        ids = ua.ObjectIds
        namespaces, per_read, per_write = await self.read(
            [
                (ua.NodeId(node), ua.AttributeIds.Value)
                for node in (
                    ids.Server_NamespaceArray,
                    ids.Server_ServerCapabilities_OperationLimits_MaxNodesPerRead,
                    ids.Server_ServerCapabilities_OperationLimits_MaxNodesPerWrite,
                )
            ]
        )
        self.namespaces = namespaces.to_python() or []
        self.nodes_per_read = min(self.nodes_per_read, per_read.to_python() or self.nodes_per_read)
        self.nodes_per_write = per_write.to_python() or None

    async def _keep_alive(self) -> None:
        """In lockstep nothing may be asked for hours."""
        while True:
            await asyncio.sleep(max(self.client.session_timeout / 1000 / 3, 0.1))
            with contextlib.suppress(PlantUnreachable):
                await self.read([(ua.NodeId(ua.ObjectIds.Server_ServerStatus_State), ua.AttributeIds.Value)])

    def resolve(self, text: str) -> ua.NodeId:
        """asyncua parses `nsu=` but would send it as namespace 0. Raises ValueError."""
        if text.startswith("nsu="):
            uri, _, identifier = text.removeprefix("nsu=").partition(";")
            escaped = [escape_namespace(each) for each in self.namespaces]
            if uri not in escaped and uri not in self.namespaces:
                raise ValueError(f"the server has no namespace {uri}. It has: {', '.join(self.namespaces[1:])}")
            text = f"ns={(escaped if uri in escaped else self.namespaces).index(uri)};{identifier}"
        namespace, _, identifier = text.partition(";") if text.startswith("ns=") else ("ns=0", "", text)
        if identifier.startswith("s="):  # may hold ; and =, on which asyncua's parser splits
            return ua.NodeId(identifier[2:], int(namespace[3:]), ua.NodeIdType.String)
        try:
            node = ua.NodeId.from_string(text)
            node.to_binary()
        except Exception:
            raise ValueError(f"{text} is not a node id") from None
        return node

    async def ask(self, request: Request[T], deadline: float) -> Sequence[T]:
        """A result for each node."""
        return (await self.ask_all([request], deadline))[0]

    async def ask_all(self, requests: Sequence[Request[Any]], deadline: float) -> list[Sequence[Any]]:
        """None of them waits for the answer to the one before."""
        if self._wire is None or deadline <= 0:
            raise PlantUnreachable(f"No {'link' if self._wire is None else 'time left'} to ask {self.endpoint}")
        try:
            answers = await self._wire.exchange(requests, deadline)
        except TimeoutError:
            asked = " and ".join(each.name for each in requests)
            raise PlantUnreachable(f"{self.endpoint} did not answer a {asked} within {deadline:.3g} s") from None
        except ua.uaerrors.BadTooManyOperations as error:
            most = max(each.size for each in requests)
            raise TooManyOperations(f"{self.endpoint} does not take {most} nodes in one request") from error
        except Exception as error:  # whatever a broken link or a garbled answer makes asyncua raise
            raise PlantUnreachable(f"The link to {self.endpoint} failed: {str(error) or repr(error)}") from error
        for request, results in zip(requests, answers, strict=True):
            if len(results) != request.size:
                raise PlantUnreachable(f"{self.endpoint} gave {len(results)} results for {request.size} nodes")
        return answers

    async def read(self, items: Sequence[tuple[ua.NodeId, ua.AttributeIds]]) -> list[ua.DataValue]:
        """Any number of attributes, off the hot path. Finds an unstated limit of nodes per read."""
        results: list[ua.DataValue] = []
        while batch := items[len(results) : len(results) + self.nodes_per_read]:
            try:
                results += await self.ask(read_request(batch), CONNECT_SECONDS)
            except TooManyOperations:
                if len(batch) == 1:
                    raise
                self.nodes_per_read = len(batch) * 2 // 3
        return results

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
        protocol = self.client.uaclient.protocol
        transport = protocol and protocol.transport
        try:
            with contextlib.suppress(Exception):
                async with asyncio.timeout(CLOSE_SECONDS):
                    await self.client.disconnect()
        finally:
            if transport and (not transport.is_closing() or transport.get_write_buffer_size()):
                transport.abort()  # a plain close would still deliver a command that is stuck in the buffer


def escape_namespace(uri: str) -> str:
    """As it is written in a node id."""
    return uri.replace("%", "%25").replace(";", "%3B")
