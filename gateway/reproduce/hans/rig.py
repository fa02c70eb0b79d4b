"""A shield and a simulated plant in one process, answering as the gateway's client does."""

from gateway.agents.problem import Problem
from gateway.agents.steps import Step, Steps, step_between
from gateway.agents.training.samples import Samples, gather
from gateway.client import Proposal, Reply
from gateway.journal.meaning import action_label
from gateway.reproduce.hans.truth import Simulated
from gateway.shield.shield import Shield
from gateway.shield.spec import ShieldSpec


class Rig:
    """Runs in lockstep. `steps` stands in for the journal."""

    def __init__(self, spec: ShieldSpec, plant: Simulated, seed: int = 0) -> None:
        self.problem = Problem("simulated", spec)
        self.shield, self.plant = Shield(spec), plant
        self.steps: list[Step] = []
        self.handovers = 0
        self._state = plant.reset(seed=seed)[0].tolist()
        self.shield.start(self._state)

    def samples(self) -> Samples:
        return gather(self.problem, Steps.of(self.problem, self.steps))

    def state(self) -> Reply:
        judged = zip(self.problem.actions, self.shield.assess().judgements, strict=True)
        return {
            "step": len(self.steps),
            "state": dict(zip(self.problem.names, self._state, strict=True)),
            "verdicts": {name: {"verdict": judgement.verdict} for name, judgement in judged},
            "mode": "active",
            "locked_out": self.shield.lockout,
        }

    def step(self, step: int, action: Proposal) -> Reply:
        names, before = list(self.problem.actions), self.state()
        decision = self.shield.decide(action if isinstance(action, int) else names.index(str(action)))
        if decision.command is None:
            raise TypeError("a rig cannot hand over to the plant's own controller")
        state, reward, _ = self.plant.drive(decision.command)
        self._state = list(state)
        outcome = self.shield.observe(self._state, reward)
        self.shield.refit()
        self.handovers += decision.handover
        reply = self.state() | {
            "step": before["step"] + 1,
            "executed": action_label(self.problem.spec, decision.executed),
            "controller": decision.controller,
            "reason": decision.reason,
            "reward": reward,
            "fatal": outcome.fatal,
            "gap": False,
        }
        self.steps.append(step_between(self.problem, before, reply))
        return reply
