"""What an audit holds against a journal."""

from collections import Counter
from dataclasses import dataclass, field

MAX_LISTED = 100
"""Findings listed for each rule. The rest are only counted, so that a broken shield's journal fits in memory."""


@dataclass(frozen=True)
class Finding:
    rule: str
    message: str
    position: int | None = None
    step: int | None = None


@dataclass
class Findings:
    listed: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, rule: str, message: str, position: int | None = None, step: int | None = None) -> None:
        self.counts[rule] += 1
        if self.counts[rule] <= MAX_LISTED:
            self.listed.append(Finding(rule, message, position, step))
