"""`mr report`."""

import os
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import click

from mrcore import UsageError, time_zone
from mrcore.cli import execute, job_options, settings
from mrcore.cli.commanding import reporter
from mrcore.cli.flags import option_in
from mrcore.run.settings import INPUT, OUTPUT


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(allow_dash=True))
@option_in(
    OUTPUT,
    "-o",
    "--output",
    "targets",
    type=click.Path(),
    metavar="FILE",
    multiple=True,
    required=True,
    help="Write the page to FILE.html, or its figures to FILE.json. May repeat.",
)
@option_in(
    INPUT, "--where", metavar="CONDITION", multiple=True,
    help="Count only the requests that meet this, such as bot=false. May repeat.",
)  # fmt: skip
@click.option(
    "--site",
    "sites",
    metavar="HOST",
    multiple=True,
    help="Treat this host as the site itself, not as a referrer. May repeat.  [default: inferred]",
)
@click.option(
    "--top",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    metavar="N",
    help="Show N rows in each table.",
)
@click.option("--title", default="Web traffic report", help="Set the page's heading.")
@job_options
def report(
    paths: Sequence[str],
    targets: Sequence[str],
    sites: Sequence[str],
    top: int,
    title: str,
    **given: Any,
) -> None:
    """Write a web site's traffic as one page, which needs no network.

    \b
    Examples:
      mr report access.log* -o report.html
      mr report logs --since 7d --tz Europe/Paris -o week.html
      mr report logs --where bot=false --geoip GeoLite2-Country.mmdb -o people.json
    """
    import json

    from mr_report.figures import SPARE_ROWS, Figures
    from mr_report.job import report_job
    from mr_report.page import render
    from mr_report.saving import check_target, save
    from mrcore.model.expressions.parser import parse_field

    inputs = given["indir"] = [*paths, *given["indir"]]
    if not inputs:
        raise UsageError("name the logs to read, as in: mr report access.log -o report.html")
    for target in targets:
        check_target(target, inputs)
    chosen = settings(**given)
    tz = chosen.get("tz") or os.environ.get("MR_TZ") or "UTC"
    own = [_site(site) for site in sites]
    figures = Figures(time_zone(tz), top, own)
    defined = [parse_field(text) for text in chosen.get("let", ())]
    given["let"] = ()
    job = report_job(tz, own, top + SPARE_ROWS, defined)
    destination = ", ".join(targets)
    now = time.time()
    result = execute(job, present=figures.read, destination=destination, detect=True, **given)
    since, until = _bounds(chosen.get("since"), chosen.get("until"), tz, now)
    content: dict[str, Any] = {
        "title": title,
        "tz": tz,
        "since": chosen.get("since"),
        "until": chosen.get("until"),
        "where": list(given["where"]),
        "skipped": result.bad_records + result.unparsable_lines,
        "own_sites_guessed": not own,
        **figures.as_json(since, until),
    }
    # Any other report is the same whenever it is made.
    is_dated = _is_relative(chosen.get("since")) or not content["totals"]["requests"]
    made = datetime.fromtimestamp(int(now), time_zone(tz)).isoformat()
    content["made"] = made if is_dated else None
    for note in content["notes"]:
        reporter().warn(note)
    for target in targets:
        is_json = target.lower().endswith(".json")
        save(target, json.dumps(content, indent=1) + "\n" if is_json else render(content))


# These are for jobs that write a dataset, or for trying out one's own code.
_NOT_OFFERED = (
    *("outdir", "parts", "partition_by", "replace_partitions", "force", "keep_stages"),
    *("files", "dry_run", "limit", "debug"),
)
report.params[:] = [param for param in report.params if param.name not in _NOT_OFFERED]


def _bounds(since: object, until: object, tz: str, now: float) -> tuple[int | None, int | None]:
    """Return --since and --until as seconds. A range such as the last 7 days ends now."""
    from mrcore.seams import moment

    start = None if since is None else moment(since, tz, now)
    if until is not None:
        return start, moment(until, tz, now)
    return start, int(now) if _is_relative(since) else None


def _is_relative(bound: object) -> bool:
    from mrcore.model.periods import parse_span

    return parse_span(str(bound).strip()) is not None


def _site(text: str) -> str:
    """Return the site of a host or URL that the user gave."""
    from mr_report.counting import site_of

    return site_of(text.rpartition("://")[2].partition("/")[0])
