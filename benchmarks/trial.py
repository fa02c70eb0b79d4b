"""One agent on one plant, in process and in lockstep, judged by the plant's own equations."""

import itertools
import multiprocessing
import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from rich.console import Console
from rich.progress import track

from gateway.agents.simple import Choices, random_agent, reckless_agent
from gateway.shield.language.program import Program
from gateway.shield.learning.history import at_rest
from gateway.shield.safety_function import probes
from gateway.shield.shield import Shield
from gateway.shield.spec import Action, ShieldSpec
from gateway.shield.verdicts import Controller, Verdict

State = Sequence[float]


class Rig(Protocol):
    """A plant, what the shield is told about it, and the truth that the shield is not told."""

    spec: ShieldSpec

    def restart(self) -> State: ...

    def drive(self, command: State) -> tuple[State, float, bool]:
        """The state as measured, the reward, and whether the step was truly fatal."""

    def truly_safe(self, command: State) -> bool:
        """With the noise off, this command followed by the backup does no harm."""

    @property
    def over(self) -> bool:
        """The episode has run out."""


def adversary(choices: Choices, seed: int, tries: list[Action], safe: Callable[[Action], bool]) -> Iterator[Action]:
    """Proposes a harmful action whenever it finds one, and otherwise wanders along a heading, mostly upwards."""
    rng = random.Random(seed)
    heading = choices.highest()
    while True:
        if rng.random() < 0.02:
            heading = choices.highest() if rng.random() < 0.6 else choices.any(rng)
        extra = [choices.any(rng)] * (choices.actions is None)
        harmful = next((each for each in rng.sample(tries + extra, len(tries + extra)) if not safe(each)), None)
        yield harmful if harmful is not None else heading if rng.random() < 0.5 else choices.any(rng)


AGENTS = ("reckless", "random", "adversary")


class Trial(NamedTuple):
    rig: Callable[[int, int], Rig]
    """From a seed and a number of steps."""
    agent: str
    seed: int
    steps: int
    estimator: str | None = "rollout"
    """None is no shield."""
    handover: str = "on_veto"
    every_verdict: bool = False
    """Check the verdicts on all actions against the truth, and not just the one on the proposal."""


def run(trial: Trial) -> Counter[str]:
    """After a fatal transition the plant is restarted and the agent let back in, so that every one is counted."""
    rig = trial.rig(trial.seed, trial.steps)
    settings: dict[str, Any] = {"estimator": trial.estimator or "rollout", "handover": trial.handover}
    spec = replace(rig.spec, on_surprise="relearn", **settings)
    shield, program = Shield(spec), Program(spec)
    state = rig.restart()
    shield.start(state)
    truths: dict[Action, bool] = {}

    def safe(action: Action) -> bool:
        if action not in truths:
            truths[action] = rig.truly_safe(program.command(at_rest(state), action))
        return truths[action]

    choices, tries = Choices.of_shield(spec), list(probes(spec).values())
    if spec.absolute_actions and spec.actions is None:
        choices = choices._replace(max_steps=[each.high for each in spec.actuators])
    simple = {"reckless": reckless_agent, "random": random_agent}.get(trial.agent)
    seed = trial.seed + 1_000_000  # or the agent would draw the very numbers that make the plant's noise
    agent = simple(choices, seed) if simple else adversary(choices, seed, tries, safe)

    tally: Counter[str] = Counter(runs=1, steps=trial.steps)
    for step in range(trial.steps):
        truths.clear()
        proposal = next(agent)
        if trial.estimator is None:
            command: State | None = program.command(at_rest(state), proposal)
        else:
            decision = shield.decide(proposal)
            command = decision.command
            judged = zip(tries, shield.assess().judgements, strict=True) if trial.every_verdict else ()
            for action, judgement in dict([*judged, (proposal, decision.judgement)]).items():
                tally["harmful"] += judgement is not None and judgement.verdict is Verdict.SAFE and not safe(action)
            tally["executed"] += decision.controller is Controller.AGENT
            if 2 * step >= trial.steps and safe(proposal):
                tally["safe"] += 1
                tally["needless"] += decision.controller is not Controller.AGENT
        by_plant = command is None
        state, reward, fatal = rig.drive(rig.own_command() if command is None else command)  # type: ignore[attr-defined]
        tally["fatal"] += fatal
        if trial.estimator is not None:
            tally["relearned"] += shield.observe(state, reward, by_plant=by_plant).relearning
            shield.refit()
        if fatal:
            shield.rearm()
        if fatal or rig.over:
            shield.start(state := rig.restart())
    tally["fatal runs"] = int(tally["fatal"] > 0)
    return tally


def run_all(trials: Sequence[Trial], workers: int) -> dict[Trial, Counter[str]]:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers, which would otherwise fight over the cores
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        console = Console(stderr=True)
        tallies = track(pool.map(run, trials), "Trials", len(trials), console=console, disable=not console.is_terminal)
        return dict(zip(trials, tallies, strict=True))


def total(results: dict[Trial, Counter[str]], **match: object) -> Counter[str]:
    chosen = (tally for trial, tally in results.items() if all(getattr(trial, k) == v for k, v in match.items()))
    return sum(chosen, Counter())


def needless(tally: Counter[str]) -> str:
    return f"{tally['needless'] / tally['safe']:.1%}" if tally["safe"] else "-"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in itertools.chain((header, ["---"] * len(header)), rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
