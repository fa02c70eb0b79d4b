"""Takes an explorer through a gateway, step by step."""

from collections.abc import Iterator

from gateway.agents.exploration.explorer import Explorer
from gateway.agents.running import Gateway, state_of, turns
from gateway.agents.steps import step_between, verdicts_of
from gateway.client import Reply
from gateway.errors import UserError
from gateway.shield.verdicts import Reason


def explore(gateway: Gateway, explorer: Explorer) -> Iterator[Reply]:
    """Yields each step's reply, until nothing is left to explore."""
    for before, reply in turns(gateway, lambda now: explorer.propose(state_of(now), verdicts_of(now))):
        if reply["reason"] == Reason.BACKUP_UNFIT:
            raise UserError("The gateway keeps the agent off because its backup is unfit. `gateway status` says why.")
        if not reply["gap"]:
            explorer.observe(step_between(explorer.problem, before, reply))
        yield reply
