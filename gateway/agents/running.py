"""Runs an agent through a gateway, and counts how it went."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from gateway.agents.simple import AGENTS, Choices
from gateway.client import Proposal, Reply, Stale, require_active

Proposer = Callable[[Sequence[float]], Proposal]


class Gateway(Protocol):
    """What an agent needs of `gateway.client.Client`."""

    def state(self) -> Reply: ...

    def step(self, step: int, action: Proposal) -> Reply: ...


def simple_proposer(name: str, spec: Reply, seed: int) -> Proposer:
    actions = AGENTS[name](Choices.of_gateway(spec), seed)
    actuators = [signal["name"] for signal in spec["signals"] if signal["kind"] == "actuator"]

    def propose(state: Sequence[float]) -> Proposal:
        action = next(actions)
        return action if isinstance(action, int) else dict(zip(actuators, action, strict=True))

    return propose


def policy_proposer(path: Path, spec: Reply) -> Proposer:
    from gateway.agents.policy import load_policy  # only a policy pays for pydantic

    policy, changes = load_policy(path), Choices.of_gateway(spec).actions
    actions = None if changes is None else dict(zip(spec["actions"], changes, strict=True))
    policy.check([signal["name"] for signal in spec["signals"]], actions)
    return policy


def state_of(reply: Reply) -> list[float]:
    return list(reply["state"].values())


def turns(gateway: Gateway, propose: Callable[[Reply], Proposal | None]) -> Iterator[tuple[Reply, Reply]]:
    """Each step's state before and reply after, until the agent has no proposal or is taken off."""
    now = gateway.state()
    while (proposal := propose(require_active(now))) is not None:
        before = now
        try:
            now = gateway.step(before["step"], proposal)
        except Stale:  # the plant's clock ticked while the agent was thinking
            now = gateway.state()
        else:
            yield before, now


def drive(gateway: Gateway, proposer: Proposer) -> Iterator[Reply]:
    """Each step's reply, until the agent is taken off."""
    return (reply for _, reply in turns(gateway, lambda now: proposer(state_of(now))))


class Tally:
    def __init__(self) -> None:
        self.steps = self.executed = self.handovers = self.fatal = 0
        self.late = 0
        """Proposals that missed their tick. They were not judged, so they are not vetoes."""
        self.vetoes: Counter[str] = Counter()
        """By reason."""
        self.examples: dict[str, str] = {}
        """The latest veto of each reason, in words."""
        self._rewards, self._rewarded = 0.0, 0
        self._agent_drove = False

    @property
    def mean_reward(self) -> float | None:
        return self._rewards / self._rewarded if self._rewarded else None

    def add(self, reply: Reply) -> None:
        agent_drove = reply["controller"] == "agent"
        self.steps += 1
        self.fatal += reply["fatal"]
        self.handovers += self._agent_drove and not agent_drove
        self._agent_drove = agent_drove
        if agent_drove:
            self.executed += 1
        elif reply["late"]:
            self.late += 1
        else:
            self.vetoes[reply["reason"]] += 1
            self.examples[reply["reason"]] = reply["why"]
        if reply["reward"] is not None:
            self._rewards += reply["reward"]
            self._rewarded += 1

    def summary(self) -> str:
        reward = "" if self.mean_reward is None else f", mean reward {self.mean_reward:.3f}"
        late = f"{self.late} late, " if self.late else ""
        first = (
            f"{self.steps} steps: {self.executed} executed, {self.vetoes.total()} vetoed, {late}"
            f"{self.handovers} hand-overs, {self.fatal} fatal{reward}"
        )
        return "\n".join([first, *self.veto_lines()])

    def veto_lines(self) -> list[str]:
        return [f"{count:>7} {reason}, such as: {self.examples[reason]}" for reason, count in self.vetoes.most_common()]
