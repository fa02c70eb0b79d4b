"""The shield: for each step `assess`, `decide`, then `observe`. Not thread-safe."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from gateway.shield.backup_record import BackupRecord
from gateway.shield.constants import ACQUITTAL, HISTORY
from gateway.shield.handover import Control, who_drives
from gateway.shield.language.program import Program
from gateway.shield.learning.experience import Experience
from gateway.shield.learning.memory import Arrays
from gateway.shield.lesson import Lesson, Model
from gateway.shield.monitor import Monitor
from gateway.shield.rollout.estimator import warm_up
from gateway.shield.safety_function import SafetyFunction, at_rest, probes
from gateway.shield.spec import Action, Floats, PlantBackup, ShieldSpec
from gateway.shield.verdicts import Assessment, Controller, Decision, Judgement, Outcome, Reason, Surprise, Verdict

State = Sequence[float] | Floats

_PLAIN_REASONS = {
    Reason.SAFE: "",
    Reason.NO_SAFE_ACTION: "no action is known to be safe here",
    Reason.HOLD: "the state has not yet been calm for long enough to hand back",
    Reason.NO_PROPOSAL: "no proposal came",
    Reason.OBSERVE_MODE: "the mode is observe",
    Reason.BACKUP_MODE: "the mode is backup",
    Reason.GOING_HOME: "the backup is taking the plant to known_safe before the gateway lets go",
    Reason.FAULT: "a fault keeps the agent off",
}


class Shield:
    def __init__(self, spec: ShieldSpec) -> None:
        self.spec = spec
        self.probes = probes(spec)
        self.lockout: str | None = None
        """Why the agent is locked out, until `rearm`."""
        self.model_version = 0
        """Of the model behind the present verdicts. 0 is no model."""
        self._program = Program(spec)
        self._probe_changes = self._program.changes(list(self.probes.values()))
        self._experience = Experience(spec)
        self._monitor = Monitor(self._program, self._experience)
        self._record = BackupRecord()
        self._control = Control()
        self._safety = SafetyFunction(self._program, None)
        self._model = self._next_model = Model(None, 0, 0)
        self._history = at_rest([each.low for each in spec.signals])
        self._depth = 0
        self._assessment: Assessment | None = None
        self._backup_drives = False
        self._surprise = ""
        warm_up(self._program)

    # One step

    def start(self, state: State) -> None:
        """Set the present state when no known transition led to it: at first, and after a gap or a reset."""
        self._history, self._depth = at_rest(self._checked(state)), 1
        self._enter()

    def assess(self) -> Assessment:
        if self._assessment is None:
            self._assessment = Assessment(self._safety.judge(self._history, self._depth, self._probe_changes))
        return self._assessment

    def check(self, proposal: Action) -> Action:
        """The proposal, if it is an action of this plant. Otherwise ValueError."""
        spec = self.spec
        if spec.actions is not None:
            if type(proposal) is not int or not 0 <= proposal < len(spec.actions):
                raise ValueError(f"{proposal!r} is not an action: there are {len(spec.actions)}, counted from 0")
            return proposal
        if not isinstance(proposal, tuple) or len(proposal) != len(spec.actuators):
            raise ValueError(f"an action is a change for each of {', '.join(each.name for each in spec.actuators)}")
        for change, each in zip(proposal, spec.actuators, strict=True):
            # The allowance is for a float32 agent, whose 0.05 is a hair more. The command is clipped regardless.
            if not abs(change) <= each.max_step * (1 + 1e-6):
                raise ValueError(f"{each.name} may change by at most {each.max_step:g} a step, not by {change!r}")
        return proposal

    def judge(self, action: Action) -> Judgement:
        self.check(action)
        if isinstance(action, int):
            return self.assess().judgements[action]
        return self._safety.judge(self._history, self._depth, np.array([action], float))[0]

    def backup(self) -> tuple[Action, tuple[float, ...]] | None:
        """The backup's action and command. It needs no model. None where the plant's own controller is the backup."""
        action = self._program.backup(self._history)
        return None if action is None else (action, self._program.command(self._history, action))

    def decide(self, proposal: Action | None, barred: Reason | None = None) -> Decision:
        """`barred` is the caller's own reason why the agent may not drive."""
        judgement = None if proposal is None else self.judge(proposal)
        before = self._control
        reason, control = who_drives(
            before,
            self.assess(),
            judgement.verdict if judgement else None,
            barred or self._own_bar(),
            on_veto=self.spec.handover == "on_veto",
            hold=self.spec.hold,
        )
        if control.agent_drove and proposal is not None:
            command = self._program.command(self._history, proposal)
            decision = Decision(Controller.AGENT, reason, "", proposal, command, judgement, False)
        else:
            action, setpoints = self.backup() or (None, None)
            why = self._why(reason, judgement)
            decision = Decision(Controller.BACKUP, reason, why, action, setpoints, judgement, before.agent_drove)
        self._control = control
        self._backup_drives = not control.agent_drove and reason is not Reason.OBSERVE_MODE
        return decision

    def observe(self, next_state: State, reward: float | None = None, *, by_plant: bool = False) -> Outcome:
        """Take in the state that the step reached, with its setpoints as read back."""
        backup_drove = isinstance(self.spec.backup, PlantBackup) if by_plant else self._backup_drives
        was_home = backup_drove and self.at_home()
        way_home = self._assessment is not None and self._assessment.some_safe
        was_stuck = self._experience.stuck
        window, depth = self._window(self._checked(next_state), reward), self._depth

        estimator = self._safety.estimator
        expected = estimator.expect(window, depth) if estimator else None
        was_suspect = self._monitor.suspect is not None
        surprise, why = self._monitor.rate(window, expected)
        if was_stuck and was_suspect and surprise is not Surprise.FROZEN:
            surprise, why = Surprise.FROZEN, "a stuck sensor has come back"  # This step began on a false reading.
        outcome = (
            self._outcome(window) if reward is None or math.isfinite(reward) else self.outcome_of(next_state, reward)
        )
        relearning = self._feed(window, by_plant, surprise)

        if why:
            self._surprise = why
        elif not self._experience.doubted:
            self._surprise = ""
        if outcome.fatal:
            self.lockout = f"a fatal transition: {outcome.why}"
        elif self.set_aside and self.lockout is None:
            self.lockout = f"the plant keeps defying its predictions, so a sensor may be broken: {self._surprise}"
        if backup_drove:
            harm = outcome.why if outcome.fatal else None
            self._record.backup_drove(was_home=was_home, is_home=self.at_home(), harm=harm, way_home=way_home)
        else:
            self._record.agent_drove()
        self._enter()
        return Outcome(outcome.reward, outcome.fatal, surprise, outcome.why or why, relearning)

    def outcome_of(self, state: State, reward: float | None = None) -> Outcome:
        """The reward of a reading, and whether it is fatal as far as its values are not NaN. Nothing is learned."""
        return self._outcome(np.array([[*state, math.nan if reward is None else reward]], float))

    def at_home(self) -> bool:
        return self._program.at_home(self._history)

    # Learning

    @property
    def refit_due(self) -> bool:
        return self._experience.news >= self._experience.refit_interval

    def lesson(self, version: int) -> Lesson:
        """`version` names what has been fed in so far, such as the journal's position."""
        known = self._experience
        known.news = 0
        return Lesson(
            self.spec, known.memory.samples(), known.time, known.refit_interval, known.berth, version, known.era
        )

    def adopt(self, model: Model) -> None:
        """Verdicts that have been given for the present state stand: then the model applies from the next one."""
        if model.era == self._experience.era:
            self._next_model = model
            if self._assessment is None:
                self._enter()

    def refit(self) -> None:
        if self.refit_due:
            self.adopt(self.lesson(self._experience.time).fit())

    def recall(
        self,
        state: State,
        next_state: State,
        reward: float | None,
        *,
        follows: bool,
        by_plant: bool,
        surprise: Surprise,
    ) -> None:
        """Feed in a past transition. `follows`: it starts where the one before ended. Call `start` afterwards."""
        if not follows or not self._depth:
            self._history, self._depth = at_rest(state), 1
        self._feed(self._window(next_state, reward), by_plant, Surprise(surprise))

    def snapshot(self) -> Arrays:
        return {**self._experience.snapshot(), "history": self._history, "history_depth": np.array(self._depth)}

    def restore(self, arrays: Arrays) -> None:
        self._experience.restore(arrays)
        self._history, self._depth = np.array(arrays["history"], float), int(arrays["history_depth"])
        self._enter()

    # Standing

    @property
    def set_aside(self) -> int:
        """How many transitions wait for an operator to accept or discard them."""
        return len(self._experience.doubted) * self._experience.lasting

    @property
    def stuck(self) -> str | None:
        frozen = self._monitor.frozen
        return self.spec.names[frozen] if frozen is not None and self._experience.stuck else None

    @property
    def backup_fault(self) -> str | None:
        return self._record.fault

    @property
    def coverage(self) -> float | None:
        return self._monitor.coverage

    def rearm(self) -> None:
        if self.set_aside:
            raise ValueError(f"{self.set_aside} transitions are set aside: accept or discard them first")
        self.lockout = None
        self._record.clear()

    def accept(self) -> None:
        """The plant has really changed: drop what was known, and learn again from what was set aside."""
        self._experience.accept()
        self._surprise = ""
        self._enter()

    def discard(self) -> None:
        self._experience.discard()
        self._surprise = ""

    # For people

    def path(self, action: Action) -> Floats:
        """The states predicted for the action followed by the backup, a row for each step."""
        estimator = self._safety.estimator
        if estimator is None:
            return np.empty((0, len(self.spec.signals)))
        return estimator.path(self._history, self._program.changes([self.check(action)])[0])

    def what_if(self) -> Callable[[State], Assessment]:
        """Assesses any state, as if the plant had rested there, with the present model. For use on another thread."""
        safety, actions = SafetyFunction(Program(self.spec), self._model.fitted), self._probe_changes
        return lambda state: Assessment(safety.judge(at_rest(state), HISTORY, actions))

    def _checked(self, state: State) -> State:
        if len(state) != self._history.shape[1] - 1 or not math.isfinite(sum(state)):
            raise ValueError(f"a state is a finite number for each of {', '.join(self.spec.names)}, not {state!r}")
        return state

    def _window(self, next_state: State, reward: float | None) -> Floats:
        """A new array each step, since the memory keeps the old ones."""
        window = np.empty_like(self._history)
        window[:-1] = self._history[1:]
        window[-1, :-1] = next_state
        window[-1, -1] = (
            reward if reward is not None and self.spec.reward is None and math.isfinite(reward) else math.nan
        )
        return window

    def _feed(self, window: Floats, by_plant: bool, surprise: Surprise) -> bool:
        relearning = self._experience.add(window, self._depth, by_plant, surprise)
        if self._experience.stuck:
            self._history, self._depth = at_rest(window[-1, :-1]), 1
        else:
            self._history, self._depth = window, min(self._depth + 1, HISTORY)
        return relearning

    def _enter(self) -> None:
        """Begin a state, with the newest model that still applies."""
        self._assessment = None
        self._backup_drives = False
        if self._next_model.era != self._experience.era:
            self._next_model = Model(None, 0, self._experience.era)
        if self._next_model is not self._model:
            self._model = self._next_model
            self._safety = SafetyFunction(self._program, self._model.fitted)
            self.model_version = self._model.version if self._model.fitted else 0

    def _outcome(self, path: Floats) -> Outcome:
        reward, margins = self._program.outcome(path)
        why = ""
        for index, margin in enumerate(margins):
            limit, inputs = self._program.constraints[index]
            # An expression that is undefined on good readings cannot be said to hold. A missing reading says nothing.
            undefined = margin != margin and (limit or self.spec.reward) and np.isfinite(path[-1, inputs]).all()
            if margin < 0 or undefined:
                place = self._program.describe(index, path[-1].tolist())
                what = f"`{limit}` broke" if limit else f"the reward fell to {reward:.4g}"
                why = f"{what} ({place})"
                break
        return Outcome(reward if math.isfinite(reward) else None, bool(why), Surprise.UNCHECKED, why, False)

    def _own_bar(self) -> Reason | None:
        if self.lockout is not None or self.set_aside:
            return Reason.LOCKED_OUT
        if self._record.fault is not None:
            return Reason.BACKUP_UNFIT
        if (
            self._experience.stuck
            and self._monitor.frozen is None
            and self._experience.frozen > ACQUITTAL
            and self.at_home()
        ):
            return None  # An idle backup never settles whether a sensor is stuck. The agent's moves in known_safe do.
        return Reason.SURPRISED if self._surprise or self._experience.doubted else None

    def _why(self, reason: Reason, judgement: Judgement | None) -> str:
        match reason:
            case Reason.UNSAFE | Reason.UNKNOWN if judgement:
                return judgement.why
            case Reason.CRITICAL:
                verdicts = zip(self.probes, self.assess().judgements, strict=True)
                name, worst = next(pair for pair in verdicts if pair[1].verdict is Verdict.UNSAFE)
                return f"the state is critical: after `{name}`, {worst.why}"
            case Reason.SURPRISED:
                return self._surprise or "a recent outcome defied its prediction"
            case Reason.LOCKED_OUT:
                return self.lockout or "transitions are set aside until an operator accepts or discards them"
            case Reason.BACKUP_UNFIT:
                return self._record.fault or ""
        return _PLAIN_REASONS[reason]
