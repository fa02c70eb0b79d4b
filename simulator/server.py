"""One OPC UA server for any simulated plant. It binds loopback, and only its command tags can be written."""

import asyncio
import contextlib
import gc
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import Any, Literal, Self

from asyncua import Server, ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.permission_rules import User, UserRole

from simulator.controls import Controls
from simulator.protocol import Simulated

TYPES = {float: ua.VariantType.Double, int: ua.VariantType.Int32, bool: ua.VariantType.Boolean}
VALUE = ua.AttributeIds.Value
CURRENT_TIME = ua.NodeId(ua.ObjectIds.Server_ServerStatus_CurrentTime)


class PlantServer:
    """Use as `async with`, or with `in_thread()`. `controls` holds the plant's own counts and its record of commands.

    To stage a fault, set `controls.permit` or `controls.setpoints[node]`, or put a (value, status name) into `forced`,
    where a value of None is the true one. Clients see it at their next read.
    """

    def __init__(
        self,
        env: Simulated,
        *,
        port: int = 0,
        period: float | None = None,
        takeover: float | Literal["never"] | None = None,
    ) -> None:
        self.env, self.port = env, port
        self.controls = Controls(env, period, takeover)
        self.forced: dict[str, tuple[float | None, str]] = {}
        self.types = {node: TYPES[type(value)] for node, value in self.controls.tags().items()}
        self._nodes: dict[str, ua.NodeId] = {}
        self._writable: dict[ua.NodeId, str] = {}
        self._shown: dict[str, tuple[float, str]] = {}
        self._clock: asyncio.Task[None] | None = None

    @property
    def endpoint(self) -> str:
        return f"opc.tcp://127.0.0.1:{self.port}"

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.stop()

    async def start(self) -> None:
        await self.listen()
        if self.controls.period:
            self._clock = asyncio.create_task(self._keep_time(self.controls.period))

    async def stop(self) -> None:
        if self._clock:
            self._clock.cancel()
            await asyncio.wait([self._clock])
        await self.hang_up()

    async def listen(self) -> None:
        """Serve a fresh address space. After `hang_up`, this is a restart of the server while the plant runs on."""
        server = Server()
        with _no_garbage_collection():  # which is half of the time that the standard nodes take to load
            await server.init()
        server.set_endpoint(self.endpoint)
        server.set_server_name("safety-gateway simulator")
        server.allow_remote_admin(False)  # or the user "admin", with any password, may write anything
        server.disable_clock()  # its task makes stopping take up to a second
        server.set_attribute_value_callback(CURRENT_TIME, lambda *_: ua.DataValue(ua.Variant(self.now())))
        await self.configure(server)
        self._nodes, self._writable = await self._add_tags(server)
        self.opcua, self._shown = server, {}
        await self._publish()
        # The service that asyncua's sessions call, so that a request is seen whole and a step precedes its answer.
        service = server.iserver.attribute_service
        self._write = service.write
        service.write = self.write
        server.iserver.callback_service.addListener(CallbackType.PreRead, self._before_read)
        await server.start()
        assert server.bserver is not None
        self.port = server.bserver.port

    async def hang_up(self) -> None:
        await self.opcua.stop()

    async def configure(self, server: Server) -> None:
        """Runs before the tags are added. A subclass may set up security here."""
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        server.set_identity_tokens([ua.AnonymousIdentityToken])

    def now(self) -> datetime:
        return datetime.now(UTC)

    async def _add_tags(self, server: Server) -> tuple[dict[str, ua.NodeId], dict[ua.NodeId, str]]:
        index = await server.register_namespace(self.env.namespace)
        folder = await server.nodes.objects.add_folder(ua.NodeId("Plant", index), f"{index}:Plant")
        points = {point.node: point for point in (*self.env.sensors, *self.env.actuators)}
        nodes, writable = {}, {}
        for name, value in self.controls.tags().items():
            nodes[name] = ua.NodeId(name, index)
            node = await folder.add_variable(nodes[name], ua.QualifiedName(name, index), self._variant(name, value))
            if name in self.controls.setpoints or name in self.controls.words:
                await node.set_writable()
                writable[nodes[name]] = name
            if point := points.get(name):
                span = ua.Range(Low=point.low, High=point.high)
                await node.add_property(ua.NodeId(f"{name}.EURange", index), "0:EURange", span)
                if point.unit:
                    unit = ua.EUInformation(UnitId=-1, DisplayName=ua.LocalizedText(point.unit))
                    await node.add_property(ua.NodeId(f"{name}.EngineeringUnits", index), "0:EngineeringUnits", unit)
        return nodes, writable

    def _variant(self, name: str, value: float) -> ua.Variant:
        return ua.Variant(value, self.types[name])

    async def _before_read(self, *event: Any) -> None:
        await self._publish()

    async def _publish(self) -> None:
        now = self.now()
        for name, value in self.controls.tags().items():
            forced, status = self.forced.get(name, (None, "Good"))
            shown = (value if forced is None else forced, status)
            if self._shown.get(name) != shown:
                self._shown[name] = shown
                data = ua.DataValue(self._variant(name, shown[0]), _status(status), now)
                await self.opcua.iserver.aspace.write_attribute_value(self._nodes[name], VALUE, data)

    def objection(self, name: str, item: ua.WriteValue) -> str | None:
        """The status with which a write to a command tag is refused before the plant sees it, if any."""
        variant = item.Value.Value
        if variant is None or variant.VariantType != self.types[name] or variant.is_array or item.IndexRange:
            return "BadTypeMismatch"
        return None

    async def write(self, request: ua.WriteParameters, user: User) -> list[ua.StatusCode]:
        if user.role is UserRole.Admin:  # the server itself, keeping its status up to date
            return list(await self._write(request, user))
        names, values, refused = [], {}, {}
        for item in request.NodesToWrite:
            tag = self._writable.get(item.NodeId) if item.AttributeId == VALUE else None
            name = tag or f"{item.NodeId.to_string()} attribute {item.AttributeId}"
            number = item.Value.to_python()
            names.append(name)
            values[name] = number if isinstance(number, int | float) else float("nan")
            if status := self.objection(name, item) if tag else "BadNotWritable":
                refused[name] = status
        statuses = self.controls.receive(values, refused)
        await self._publish()
        return [_status(statuses.get(name, "Good")) for name in names]

    async def _keep_time(self, period: float) -> None:
        clock = asyncio.get_running_loop().time
        due = clock()
        while True:
            # A missed tick is dropped. A burst of them would leave a gateway no time to act.
            due += period * (1 + max(clock() - due + period / 2, 0) // period)
            await asyncio.sleep(due - clock())
            self.controls.tick()
            await self._publish()

    @contextlib.contextmanager
    def in_thread(self) -> Iterator[Self]:
        """Serve from a thread, for callers that block. `loop` is that thread's event loop."""
        started: Future[asyncio.Event] = Future()

        async def serve() -> None:
            self.loop, done = asyncio.get_running_loop(), asyncio.Event()
            try:
                await self.start()
            except Exception as error:
                started.set_exception(error)
                return
            started.set_result(done)
            await done.wait()
            await self.stop()

        thread = threading.Thread(target=asyncio.run, args=(serve(),), name="simulator", daemon=True)
        thread.start()
        done = started.result()
        try:
            yield self
        finally:
            self.loop.call_soon_threadsafe(done.set)
            thread.join()


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _status(name: str) -> ua.StatusCode:
    return ua.StatusCode(getattr(ua.StatusCodes, name))
