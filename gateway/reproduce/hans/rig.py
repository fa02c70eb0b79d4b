"""A shield and a simulated plant in one process, answering as the gateway's client does."""

from gateway.agents.problem import Problem
from gateway.agents.training.samples import Step
from gateway.client import Reply
from gateway.reproduce.hans.truth import Simulated
from gateway.shield.shield import Shield
from gateway.shield.spec import ShieldSpec


class Rig:
    """Runs in lockstep. `steps` stands in for the journal."""

    def __init__(self, spec: ShieldSpec, plant: Simulated, seed: int = 0) -> None:
        self.problem = Problem.of("simulated", spec)
        self.shield, self.plant = Shield(spec), plant
        self.steps: list[Step] = []
        self.handovers = 0
        self._state = plant.reset(seed=seed)[0].tolist()
        self.shield.start(self._state)

    def state(self) -> Reply:
        judged = zip(self.problem.actions, self.shield.assess().judgements, strict=True)
        return {
            "step": len(self.steps),
            "state": dict(zip(self.problem.names, self._state, strict=True)),
            "verdicts": {name: {"verdict": judgement.verdict} for name, judgement in judged},
            "mode": "active",
            "locked_out": self.shield.lockout,
        }

    def step(self, step: int, action: int) -> Reply:
        verdicts = [judgement.verdict for judgement in self.shield.assess().judgements]
        decision = self.shield.decide(action)
        executed, before = decision.executed, self._state
        if not isinstance(executed, int):
            raise TypeError(f"the backup gave {executed!r}, and a rig takes only named actions")
        observation, reward, *_ = self.plant.step(executed)
        self._state = observation.tolist()
        outcome = self.shield.observe(self._state, float(reward))
        self.shield.refit()
        self.handovers += decision.handover
        by_agent = decision.controller == "agent"
        self.steps.append(Step(before, verdicts, executed, by_agent, float(reward), outcome.fatal, self._state))
        return self.state() | {
            "executed": list(self.problem.actions)[executed],
            "controller": decision.controller,
            "reason": decision.reason,
            "reward": float(reward),
            "fatal": outcome.fatal,
            "gap": False,
        }
