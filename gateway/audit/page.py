"""The report as one HTML page, which loads nothing and runs nothing."""

import jinja2

from gateway.audit import plots, wording
from gateway.audit.handovers import MEASURES
from gateway.audit.report import Report


def render(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gateway.audit", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {name: getattr(wording, name) for name in ("moment", "duration", "figure", "details")}
    return environment.get_template("page.html.j2").render(
        report=report,
        headline=wording.headline(report),
        summary=wording.summary(report),
        trend=plots.trend(report),
        promises={measure: plots.promises(report, measure) for measure in MEASURES},
        trouble=[event for event in report.events if wording.is_trouble(event)],
        changes=[event for event in report.events if not wording.is_trouble(event)],
    )
