"""The Prometheus metrics. docs/metrics.md lists them."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily

from gateway.journal import DecisionRecord
from gateway.service.status.alarms import Alarm
from gateway.service.status.authority import Mode
from gateway.shield.verdicts import Controller, Outcome, Reason, Surprise

DECISION_BUCKETS = (0.0001, 0.00025, 0.0005, 0.00075, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
NO_VETO = (Reason.SAFE, Reason.NO_PROPOSAL, Reason.OBSERVE_MODE)
_GAUGES = {
    "plant_connected": ("connected", "1 while the link to the plant is up."),
    "locked_out": ("locked_out", "1 while the agent is locked out."),
    "min_reward": ("min_reward", "The estimated min-reward of the action last executed."),
    "bound_coverage": ("coverage", "The share of recent checked outcomes that fell inside the predicted bounds."),
    "set_aside_transitions": ("set_aside", "Transitions that wait for an operator to accept or discard them."),
    "journal_waiting_records": ("journal_waiting", "Records that have not reached the disk."),
    "model_version": ("model_version", "The journal position up to which the model has learned."),
}

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    """Counters are kept here. Gauges are read off the status record at each scrape, so the two cannot disagree."""

    def __init__(self, plant: str) -> None:
        self.status: Callable[[], Mapping[str, Any]] | None = None
        self._plant = plant
        self._registry = CollectorRegistry()
        self._steps = self._family("steps", "Steps, by who drove them.", "controller", list(Controller))
        vetoes = [reason for reason in Reason if reason not in NO_VETO]
        self._vetoes = self._family("vetoes", "Proposals that were not executed.", "reason", vetoes)
        self._handovers = self._counter("handovers", "Times that the backup took over from the agent.")
        self.fatal = self._counter("fatal_transitions", "Fatal transitions, whoever drove.")
        self._surprises = self._counter("surprises", "Outcomes that contradicted their prediction.")
        self._ticks = self._counter("ticks", "Ticks of a plant with a period.")
        self._late_ticks = self._counter("late_ticks", "Ticks that came more than a quarter of a period late.")
        self._decision = Histogram(
            "gateway_decision_seconds",
            "From a proposal's arrival until its command leaves, the journal's fsync included.",
            ["plant"],
            buckets=DECISION_BUCKETS,
            registry=self._registry,
        ).labels(plant)
        self._registry.register(self)

    def decided(self, decision: DecisionRecord, seconds: float | None) -> None:
        """The decision stands, whatever comes of it. `seconds` have passed since its proposal arrived."""
        self._steps[decision.controller].inc()
        if decision.proposal is not None and decision.reason in self._vetoes:
            self._vetoes[decision.reason].inc()
        if decision.handover:
            self._handovers.inc()
        if seconds is not None and decision.sent:
            self._decision.observe(seconds)

    def finished(self, outcome: Outcome | None) -> None:
        if outcome is not None and outcome.surprise >= Surprise.CONTRADICTED:
            self._surprises.inc()

    def ticked(self, late: bool) -> None:
        self._ticks.inc()
        if late:
            self._late_ticks.inc()

    def page(self) -> bytes:
        return prometheus_client.generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        if self.status is None:
            return
        status = self.status()
        for name, (key, meaning) in _GAUGES.items():
            value = bool(status[key]) if key == "locked_out" else status[key]
            gauge = GaugeMetricFamily(f"gateway_{name}", meaning, labels=["plant"])
            gauge.add_metric([self._plant], math.nan if value is None else value)
            yield gauge
        for label, every, present, meaning in (
            ("mode", Mode, [status["mode"]], "1 for the present mode."),
            ("controller", Controller, [status["controller"]], "1 for who is in control."),
            ("alarm", Alarm, [each["alarm"] for each in status["alarms"]], "1 for each alarm that is raised."),
        ):
            gauge = GaugeMetricFamily(f"gateway_{label}", meaning, labels=["plant", label])
            for each in every:
                gauge.add_metric([self._plant, each.value], each in present)
            yield gauge

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"gateway_{name}", meaning, ["plant"], registry=self._registry).labels(self._plant)

    def _family(self, name: str, meaning: str, label: str, values: list[Any]) -> dict[str, Counter]:
        family = Counter(f"gateway_{name}", meaning, ["plant", label], registry=self._registry)
        return {value: family.labels(self._plant, value) for value in values}
