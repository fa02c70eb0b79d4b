"""The shield: for each step `assess`, `decide`, then `observe`. It joins the parts, and is not thread-safe."""

from collections.abc import Callable

import numpy as np

from gateway.shield.constants import HISTORY
from gateway.shield.handover import PLAIN_REASONS, Control, who_drives
from gateway.shield.language.program import Program
from gateway.shield.learning.experience import Experience
from gateway.shield.learning.history import at_rest
from gateway.shield.learning.memory import Arrays
from gateway.shield.lesson import Lesson, Model
from gateway.shield.monitor import Monitor
from gateway.shield.outcomes import outcome_of, score
from gateway.shield.rollout.estimator import warm_up
from gateway.shield.safety_function import SafetyFunction, probes
from gateway.shield.spec import Action, Floats, PlantBackup, ShieldSpec, State
from gateway.shield.standing import Standing
from gateway.shield.verdicts import Assessment, Controller, Decision, Judgement, Outcome, Reason, Surprise, Verdict

_NOT_THE_BACKUP = (Reason.SAFE, None, Reason.OBSERVE_MODE)
"""A step that was decided so, or not at all, tells nothing of the backup."""


class Shield:
    def __init__(self, spec: ShieldSpec) -> None:
        self.spec = spec
        self.probes = probes(spec)
        self.model_version = 0
        """Of the model behind the present verdicts. 0 is no model."""
        self._program = Program(spec)
        self._scorer = Program(spec)
        """With registers of its own, for use while a backup that hangs still has those of `_program`."""
        self._probe_changes = self._program.changes(list(self.probes.values()))
        self._experience = Experience(spec)
        self._history = self._experience.history
        self._monitor = Monitor(self._program, self._experience)
        self._standing = Standing(self._experience, self._monitor)
        self._control = Control()
        self._safety = SafetyFunction(self._program, None)
        self._model = self._next_model = Model(None, 0, 0)
        self._assessment: Assessment | None = None
        self._at_home: bool | None = None
        self._decided: Reason | None = None
        warm_up(self._program)

    # One step

    def start(self, state: State) -> None:
        """Set the present state when no known transition led to it: at first, and after a gap or a reset."""
        self.spec.check_state(state)
        self._history.start(state)
        self._enter()

    def assess(self) -> Assessment:
        if self._assessment is None:
            self._assessment = self._safety.assess(self._history.rows, self._history.depth, self._probe_changes)
        return self._assessment

    def decide(self, proposal: Action | None, barred: Reason | None = None) -> Decision:
        """`barred` is the caller's own reason why the agent may not drive."""
        judgement = None if proposal is None else self.judge(proposal)
        barred = barred or self._standing.bar(self.at_home)
        on_veto, verdict = self.spec.handover == "on_veto", judgement.verdict if judgement else None
        if self._assessment is None and on_veto and judgement and verdict is Verdict.SAFE and not barred:
            state = Assessment((judgement,))  # The probes could change nothing, and each costs as much as the proposal.
        else:
            state = self.assess()
        before = self._control
        reason, control = who_drives(before, state, verdict, barred, on_veto=on_veto, hold=self.spec.hold)
        if control.agent_drove and proposal is not None:
            command = self._program.command(self._history.rows, proposal)
            decision = Decision(Controller.AGENT, reason, "", proposal, command, judgement, False)
        else:
            action, setpoints = self.backup() or (None, None)
            why = self._why(reason, judgement)
            decision = Decision(Controller.BACKUP, reason, why, action, setpoints, judgement, before.agent_drove)
        self._control, self._decided = control, reason
        return decision

    def observe(
        self, next_state: State, reward: float | None = None, *, by_plant: bool = False, hurry: bool = False
    ) -> Outcome:
        """Take in the state that the step reached, with its setpoints as read back.

        `hurry` leaves some work for `digest`. Only `refit_due` can tell, which until then does not count this step.
        """
        self.spec.check_state(next_state)
        backup_drove = isinstance(self.spec.backup, PlantBackup) if by_plant else self._decided not in _NOT_THE_BACKUP
        was_home = backup_drove and self.at_home()
        way_home = self._assessment is not None and self._assessment.some_safe

        window, estimator = self._history.window(next_state, reward), self._safety.estimator
        surprise, why = self._monitor.rate(window, estimator.expect(window, self._history.depth) if estimator else None)
        earned, harm, margin = score(self._program, window, reward)
        relearning = self._experience.add(window, by_plant, surprise)
        if not hurry:
            self.digest()
        self._enter()

        self._standing.take_in(harm, why)
        if backup_drove:
            self._standing.backup.backup_drove(was_home=was_home, is_home=self.at_home(), harm=harm, way_home=way_home)
        else:
            self._standing.backup.agent_drove()
        return Outcome(earned, bool(harm), surprise, harm or why, relearning, margin)

    # Questions that change nothing

    def check(self, proposal: Action) -> Action:
        """The proposal, if it is an action of this plant. Otherwise ValueError."""
        self.spec.check_action(proposal)
        return proposal

    def judge(self, action: Action) -> Judgement:
        self.spec.check_action(action)
        if isinstance(action, int):
            return self.assess().judgements[action]
        return self._safety.assess(self._history.rows, self._history.depth, np.array([action], float)).judgements[0]

    def backup(self) -> tuple[Action, tuple[float, ...]] | None:
        """The backup's action and command. It needs no model. None where the plant's own controller is the backup."""
        action = self._program.backup(self._history.rows)
        return None if action is None else (action, self._program.command(self._history.rows, action))

    def at_home(self) -> bool:
        """Whether the present state is inside known_safe."""
        if self._at_home is None:
            self._at_home = self._program.at_home(self._history.rows)
        return self._at_home

    def outcome_of(self, state: State, reward: float | None = None) -> Outcome:
        """Scores a reading that is not to be learned from. It may be called while another thread uses the shield."""
        return outcome_of(self._scorer, state, reward)

    def path(self, action: Action) -> Floats:
        """The states predicted for the action followed by the backup, a row for each step."""
        estimator = self._safety.estimator
        if estimator is None:
            return np.empty((0, len(self.spec.signals)))
        return estimator.path(self._history.rows, self._program.changes([self.check(action)])[0])

    def what_if(self) -> Callable[[State], Assessment]:
        """Assesses any state, as if the plant had rested there, with the present model. For use on another thread."""
        safety, actions = SafetyFunction(Program(self.spec), self._model.fitted), self._probe_changes
        return lambda state: safety.assess(at_rest(state), HISTORY, actions)

    # Learning

    def digest(self) -> None:
        self._experience.digest()

    @property
    def refit_due(self) -> bool:
        return self._experience.news >= self._experience.refit_interval

    def lesson(self, version: int) -> Lesson:
        """`version` names what has been fed in so far, such as the journal's position."""
        return Lesson.take(self.spec, self._experience, version)

    def adopt(self, model: Model) -> None:
        """Verdicts that have been given for the present state stand: then the model applies from the next one."""
        if model.era == self._experience.era:
            self._next_model = model
            if self._assessment is None and self._decided is None:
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
        surprise: Surprise | None,
        relearn: bool | None = None,
    ) -> None:
        """Feed in a past transition, as `Experience.recall` describes. Call `start` afterwards."""
        self._experience.recall(state, next_state, reward, follows, by_plant, surprise, relearn)

    def snapshot(self) -> Arrays:
        return self._experience.snapshot()

    def restore(self, arrays: Arrays) -> None:
        self._experience.restore(arrays)
        self._enter()

    # For the operator

    @property
    def lockout(self) -> str | None:
        """Why the agent is locked out, until `rearm`."""
        return self._standing.lockout

    @property
    def set_aside(self) -> int:
        """How many transitions wait for an operator to accept or discard them."""
        return self._experience.set_aside

    @property
    def stuck(self) -> str | None:
        """The name of a sensor that is stuck."""
        frozen = self._monitor.frozen
        return self.spec.names[frozen] if frozen is not None and self._experience.stuck else None

    @property
    def backup_fault(self) -> str | None:
        return self._standing.backup.fault

    @property
    def coverage(self) -> float | None:
        return self._monitor.coverage

    def rearm(self) -> None:
        self._standing.rearm()

    def accept(self) -> None:
        """The plant has really changed: drop what was known, and learn again from what was set aside."""
        self._experience.accept()
        self.digest()
        self._standing.surprise = ""
        self._enter()

    def discard(self) -> None:
        self._experience.discard()
        self._standing.surprise = ""

    def _enter(self) -> None:
        """Begin a state, with the newest model that still applies."""
        self._assessment = self._at_home = self._decided = None
        if self._next_model.era != self._experience.era:
            self._next_model = Model(None, 0, self._experience.era)
        if self._next_model is not self._model:
            self._model = self._next_model
            self._safety = SafetyFunction(self._program, self._model.fitted)
            self.model_version = self._model.version if self._model.fitted else 0

    def _why(self, reason: Reason, judgement: Judgement | None) -> str:
        if judgement and reason in (Reason.UNSAFE, Reason.UNKNOWN):
            return judgement.why
        if reason is Reason.CRITICAL:
            verdicts = zip(self.probes, self.assess().judgements, strict=True)
            name, worst = next(pair for pair in verdicts if pair[1].verdict is Verdict.UNSAFE)
            return f"the state is critical: after `{name}`, {worst.why}"
        return PLAIN_REASONS.get(reason) or self._standing.why(reason)
