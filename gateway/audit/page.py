"""The report as one HTML page, which loads nothing and runs nothing."""

import heapq

import jinja2

from gateway.audit import plots, wording
from gateway.audit.report import Report


def render(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gateway.audit", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {name: getattr(wording, name) for name in ("moment", "duration", "figure", "details")}
    checked = (each for each in report.handover_list if each.slack is not None)
    return environment.get_template("page.html.j2").render(
        report=report,
        headline=wording.headline(report),
        summary=wording.summary(report),
        trend=plots.trend(report),
        promises=plots.promises(report),
        tightest=heapq.nsmallest(10, checked, key=lambda each: each.slack or 0),
        trouble=[event for event in report.events if wording.is_trouble(event)],
        changes=[event for event in report.events if not wording.is_trouble(event)],
    )
