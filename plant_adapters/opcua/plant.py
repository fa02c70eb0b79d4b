"""The `Plant` protocol over OPC UA."""

import time
from collections.abc import Iterable, Mapping, Sequence

from plant_adapters.opcua import numbers
from plant_adapters.opcua.security import Credentials
from plant_adapters.opcua.session import Session
from plant_adapters.opcua.variables import Variable, look_up
from plant_adapters.opcua.wire import Request, readings_request, write_request, write_target
from plant_adapters.protocol import ACK, PlantUnreachable, Reading, Role, Statuses, Tag

Batch = tuple[list[str], Request[Reading]]


class OpcUaPlant:
    """After `PlantUnreachable` the link is kept, so that a later read still follows an earlier write on it."""

    def __init__(self, endpoint: str, tags: Mapping[str, Tag], credentials: Credentials | None = None) -> None:
        self.endpoint, self.tags, self.credentials = endpoint, tags, credentials
        self._session: Session | None = None
        self._variables: dict[str, Variable] = {}
        self._all: list[Batch] = []
        self._all_but_counters: list[Batch] = []
        self._targets: dict[str, bytes] = {}

    async def connect(self) -> None:
        await self.close()
        session = Session(self.endpoint, self.credentials)
        async with session.opening():
            await session.open()
            variables = await look_up(session, self.tags)
        self.attach(session, variables)

    def attach(self, session: Session, variables: dict[str, Variable]) -> None:
        self._session, self._variables = session, variables
        self._targets = {name: write_target(variable.node) for name, variable in variables.items()}
        # Where one read has to be split, the ack goes first: the values read after it are then at least as new.
        names = sorted(variables, key=lambda name: name != ACK)
        self._all = self._batches(names)
        self._all_but_counters = self._batches([name for name in names if self.tags[name].role is not Role.COUNTER])

    def _batches(self, names: list[str]) -> list[Batch]:
        size = self._linked().nodes_per_read
        batches = [names[at : at + size] for at in range(0, len(names), size)]
        return [(batch, readings_request([self._variables[name].node for name in batch])) for batch in batches]

    async def read(self, deadline: float) -> dict[str, Reading]:
        return await self._read_on({}, self._all, time.monotonic() + deadline)

    async def write(self, values: Mapping[str, float], deadline: float) -> Statuses:
        return _not_good(values, await self._linked().ask(self._writing(values), deadline)) if values else {}

    async def write_and_read(self, values: Mapping[str, float], deadline: float) -> tuple[Statuses, dict[str, Reading]]:
        session, end = self._linked(), time.monotonic() + deadline
        (names, reading), *rest = self._all_but_counters
        codes, first = await session.ask_all([self._writing(values), reading], deadline)
        return _not_good(values, codes), await self._read_on(dict(zip(names, first, strict=True)), rest, end)

    async def _read_on(self, found: dict[str, Reading], batches: list[Batch], end: float) -> dict[str, Reading]:
        session = self._linked()
        for names, request in batches:
            found.update(zip(names, await session.ask(request, end - time.monotonic()), strict=True))
        return {name: found[name] for name in self._variables if name in found}

    def _writing(self, values: Mapping[str, float]) -> Request[int]:
        items = []
        for name, value in values.items():
            variable, role = self._variables[name], self.tags[name].role
            if role is Role.READING or variable.kind is None:
                raise ValueError(f"{name} is not a tag that the gateway may write")
            items.append(self._targets[name] + numbers.to_write(variable.kind, role, value))
        return write_request(items)

    def stored(self, tag: str, value: float) -> float:
        kind = self._variables[tag].kind if self._variables else None
        return value if kind is None else numbers.stored(kind, self.tags[tag].role, value)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _linked(self) -> Session:
        if self._session is None:
            raise PlantUnreachable(f"Not connected to {self.endpoint}")
        return self._session


def _not_good(names: Iterable[str], codes: Sequence[int]) -> Statuses:
    pairs = zip(names, codes, strict=True)
    return {name: numbers.status_name(code) for name, code in pairs if not numbers.plainly_good(code)}
