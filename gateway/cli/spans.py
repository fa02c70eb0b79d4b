"""The options that name a span of the journal."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from gateway.journal.transitions import Span

Command = TypeVar("Command", bound=Callable[..., Any])
_STEP = click.IntRange(0, 2**63 - 1)


class Moment(click.ParamType[float]):
    """An ISO 8601 time, as Unix seconds."""

    name = "time"

    def __init__(self, *, day_ends: bool = False) -> None:
        self._day_ends = day_ends

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = value.strip().upper()
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            self.fail(f"{value!r} is not a time such as 2026-03-13, 2026-03-13T12:57 or 2026-03-13T12:57:00+01:00.")
        if self._day_ends and len(text) <= len("2026-03-13"):
            moment = datetime.combine(moment, datetime.max.time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def span_options(command: Command) -> Command:
    for option in (
        click.option("--last-step", type=_STEP, help="Up to this step."),
        click.option("--first-step", type=_STEP, help="From this step on."),
        click.option("--until", type=Moment(day_ends=True), help="Up to this time, or through this day."),
        click.option("--since", type=Moment(), help="From this time on: ISO 8601, UTC unless it has a zone."),
    ):
        command = option(command)
    return command


def span_of(since: float | None, until: float | None, first_step: int | None, last_step: int | None) -> "Span":
    from gateway.journal.transitions import Span

    for low, high in ((since, until), (first_step, last_step)):
        if low is not None and high is not None and low > high:
            raise click.UsageError("The span ends before it begins.")
    return Span(since, until, first_step, last_step)
