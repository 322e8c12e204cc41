"""The figures as HTML."""

import re
from typing import Any

from mr_report import wording
from mr_report.charts import charts, timelines
from mr_report.figures import Json
from mr_report.panels import PANELS, why_left_out
from mrcore import printable

MOST_CHARACTERS = 200


def render(report: Json) -> str:
    """Return the page for a report's figures."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mr_report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # Controls and marks of direction become visible escapes, so no name can pass for another.
    environment.filters["text"] = lambda text: printable(text, MOST_CHARACTERS)
    environment.globals.update(wording=wording, charts=charts, timelines=timelines, panels=PANELS)
    return environment.get_template("page.html").render(
        report=report,
        views=_views(report),
        left_out=_left_out(report),
        filters_bots=any(re.search(r"\b(?:bot|device)\b", each) for each in report["where"]),
    )


def _views(report: Json) -> list[tuple[str, str, Any]]:
    """Return the id, the label and the figures of each period that a reader can choose."""
    months = report["months"].items()
    if all(view["totals"] == report["totals"] for _, view in months):
        months = ()  # One month that holds everything would only repeat the page.
    return [
        ("all", "Whole range", report),
        *((month, wording.short_month(month), view) for month, view in months),
    ]


def _left_out(report: Json) -> dict[str, list[str]]:
    """Return the titles of the panels that are left out, by the reason."""
    titles: dict[str, list[str]] = {}
    for panel in PANELS:
        if why := report["left_out"].get(panel.key):
            titles.setdefault(why, []).append(panel.title)
    for title, key, field in (
        ("Visitors", "visitors", "ip"),
        ("Errors", "server_errors", "status"),
        ("Data sent", "bytes", "result_size"),
    ):
        if report["totals"][key] is None:
            titles.setdefault(why_left_out(field), []).append(title)
    return titles
