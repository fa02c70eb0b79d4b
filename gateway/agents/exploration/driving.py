"""Takes an explorer through a gateway, step by step."""

from collections.abc import Iterator
from typing import Protocol

from gateway.agents.exploration.explorer import Explorer
from gateway.agents.training.samples import Step
from gateway.client import Reply, Stale, require_active
from gateway.errors import UserError
from gateway.shield.verdicts import Reason


class Gateway(Protocol):
    """What an agent needs of `gateway.client.Client`."""

    def state(self) -> Reply: ...

    def step(self, step: int, action: int) -> Reply: ...


def state_of(reply: Reply) -> list[float]:
    return list(reply["state"].values())


def verdicts_of(reply: Reply) -> list[str]:
    return [each["verdict"] for each in reply["verdicts"].values()]


def explore(gateway: Gateway, explorer: Explorer) -> Iterator[Reply]:
    """Yields each step's reply, until nothing is left to explore."""
    actions = list(explorer.problem.actions)
    now = gateway.state()
    while (proposal := explorer.propose(state_of(require_active(now)), verdicts_of(now))) is not None:
        before = now
        try:
            now = gateway.step(before["step"], proposal)
        except Stale:  # the plant's clock ticked while the explorer was planning
            now = gateway.state()
            continue
        if now["reason"] == Reason.BACKUP_UNFIT:
            raise UserError("The gateway keeps the agent off because its backup is unfit. `gateway status` says why.")
        if now["executed"] is not None and not now["gap"]:
            done = actions.index(now["executed"]), now["controller"] == "agent", now["reward"], now["fatal"]
            explorer.observe(Step(state_of(before), verdicts_of(before), *done, state_of(now)))
        yield now
