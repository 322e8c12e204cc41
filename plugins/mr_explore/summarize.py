"""`mr summarize`: group and aggregate in one line, by way of an ordinary job."""

import time
from collections.abc import Sequence
from typing import Any

import click

from mr_explore.output import Output, output_options
from mrcore import Condition, UsageError
from mrcore.cli import component_class, execute, job_options, prepared


@click.command()
@click.argument(
    "arguments", metavar="[PATH]... [NAME=AGGREGATOR]...", nargs=-1, type=click.Path(readable=False)
)
@click.option("--by", metavar="FIELD", multiple=True, help="Group by a field. May repeat.")
@click.option("--every", metavar="SPAN", help="Group by periods of 30s, 5m, 1h, 1d, 1w...")
@click.option(
    "--where", metavar="CONDITION", multiple=True,
    help="Such as status>=500, path~^/api or 'ip not in 10.0.0.0/8'. May repeat; all must hold.",
)  # fmt: skip
@click.option(
    "--extract", metavar="FIELD~REGEX", multiple=True,
    help="Make a field of each named group. May repeat.",
)  # fmt: skip
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="The N highest by the first aggregator."
)
@click.option("--per", metavar="FIELD", multiple=True, help="Apply --top for each value of a key.")
@click.option("--chart", is_flag=True, help="Draw bars for the first aggregator.")
@output_options
@job_options
def summarize(
    arguments: Sequence[str],
    by: Sequence[str],
    every: str | None,
    where: Sequence[str],
    extract: Sequence[str],
    top: int | None,
    per: Sequence[str],
    chart: bool,
    form: str | None,
    typed: bool,
    **given: Any,
) -> None:
    """Group records and aggregate them; with no aggregator, count them.

    The format of a raw log is detected, unless --format names it.

    \b
    Examples:
      mr summarize /var/log/nginx/access.log* --by status
      mr summarize logs --by day 'visitors=Distinct("ip")'
      mr summarize logs --since 2h --every 5m 'rate=Share("status>=500")' --chart
      mr summarize logs --by day --by path --where asset=false --top 3 --per day
    """
    from mr_explore.arguments import paths_and_aggregators
    from mr_explore.fields import PERIOD, Extract, span_seconds
    from mr_explore.question import Question
    from mr_predefined import Count
    from mrcore.cli import reporter

    elsewhere = component_class(given["engine"] or "local", "engine").scheme != "file"
    paths, aggregators = paths_and_aggregators(arguments, bool(given["indir"]), elsewhere)
    if not (paths or given["indir"]):
        raise UsageError("there is no input; name a log or a dataset, or use -i PATH")
    keys = list(dict.fromkeys(by if every is None else [PERIOD, *by]))
    question = Question(
        keys,
        aggregators or {"count": Count()},
        [Condition.parse(text) for text in where],
        None if every is None else span_seconds(every),
        [Extract.parse(text) for text in extract],
        top,
        _checked_per(per, keys, top),
    )
    output = None
    if form or chart or typed:
        if given["outdir"] not in (None, "-") and not given["limit"]:
            raise UsageError("--as, --typed and --chart write to stdout; use > FILE in place of -o")
        output = Output(form or "table", typed, chart)
    # Groups with nothing asked of their form stream straight out.
    present = None
    if output or not keys:
        from mr_explore.answer import Answer

        present = Answer(question, output, chart, time.time()).present
    given["indir"] = paths or given["indir"]
    try:
        result = execute(question.job(), table=not present, present=present, detect=True, **given)
    except UsageError as error:
        raise _in_terms_of_options(error, by, every) from None
    is_empty = result.outdir and not (result.records_out or given["dry_run"])
    if is_empty and not keys:
        from mr_explore.zeros import publish_zeros

        with prepared(question.job(), **given) as (run, _):
            assert run.outdir
            publish_zeros(run.store(run.outdir), run.outdir, result.fields, question.empty_values)
    if limit := given["limit"]:
        reporter().note(
            f"this was a trial on the first {limit:,} records. For the {limit:,} largest"
            f" groups of all the input, use --top {limit} in place of --limit"
        )


def _in_terms_of_options(error: UsageError, by: Sequence[str], every: str | None) -> UsageError:
    """Return an error about a field as one about the option that asked for the field."""
    for key in by:
        if "," in key and repr(key) in str(error):
            meant = " ".join(f"--by {name.strip()}" for name in key.split(","))
            return UsageError(f"there is no field {key!r}; for several, write {meant}")
    if every:
        return UsageError(str(error).replace("period needs", "--every needs"))
    return error


def _checked_per(per: Sequence[str], keys: Sequence[str], top: int | None) -> list[str]:
    if per and not top:
        raise UsageError("--per needs --top N")
    for field in per:
        if field not in keys:
            raise UsageError(f"--per takes one of the keys; add --by {field}")
    if per and set(per) == set(keys):
        raise UsageError(f"--per {per[0]} leaves nothing to rank; add another --by FIELD")
    return list(dict.fromkeys(per))
