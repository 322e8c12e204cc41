"""`mr summarize`: group and aggregate in one line, by way of an ordinary job."""

import os
import re
import time
from collections.abc import Sequence
from typing import Any

import click

from mr_explore.output import RowWriter, output_options
from mrcore import Aggregator, MRError, UsageError
from mrcore.cli import (
    component,
    component_class,
    execute,
    installed,
    job_options,
    prepared,
    reporter,
)

_NAMED = r"(?s)([^=(]+?)\s*=(.*)"
_SPEC = r"(?s)\s*([\w.:-]+)\s*(\(.*)?"


@click.command()
@click.argument(
    "arguments", metavar="[PATH]... [NAME=AGGREGATOR]...", nargs=-1, type=click.Path(readable=False)
)
@click.option("--by", metavar="FIELD", multiple=True, help="Group by a field. May repeat.")
@click.option("--every", metavar="SPAN", help="Group by periods of 30s, 5m, 1h, 1d, 1w...")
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
    from mr_explore.fields import PERIOD, Extract, span_seconds
    from mr_explore.question import Question
    from mr_predefined import Count

    elsewhere = component_class(given["engine"] or "local", "engine").scheme != "file"
    paths, aggregators = _paths_and_aggregators(arguments, bool(given["indir"]), elsewhere)
    if not (paths or given["indir"]):
        raise UsageError("there is no input; name a log or a dataset, or use -i PATH")
    keys = list(dict.fromkeys(by if every is None else [PERIOD, *by]))
    question = Question(
        keys,
        aggregators or {"count": Count()},
        None if every is None else span_seconds(every),
        [Extract.parse(text) for text in extract],
        top,
        _checked_per(per, keys, top),
    )
    output = None
    if form or chart or typed:
        if given["outdir"] not in (None, "-") and not given["limit"]:
            raise UsageError("--as, --typed and --chart write to stdout; use > FILE in place of -o")
        output = RowWriter(form or "table", typed, chart)
    # Groups with nothing asked of their form stream straight out.
    present = None
    if output or not keys:
        from mr_explore.answer import Answer

        present = Answer(question, output, chart, time.time()).present
    given["indir"] = paths or given["indir"]
    try:
        result = execute(
            question.job(), table=not present, present=present, detect="always", **given
        )
    except UsageError as error:
        raise _in_terms_of_options(error, by, every) from None
    is_empty = result.outdir and not (result.records_out or given["dry_run"])
    if is_empty and not keys:
        from mr_explore.empty_answer import publish_row

        with prepared(question.job(), **given) as (run, _):
            publish_row(run, result, question.empty_values)
    limit = given["limit"]
    if limit:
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


def _paths_and_aggregators(
    arguments: Sequence[str], has_input: bool, elsewhere: bool
) -> tuple[list[str], dict[str, Aggregator]]:
    """Split the arguments into paths, and aggregators by the names of their columns.

    With `elsewhere`, paths are in an engine's own store, where they cannot be looked for.
    """
    paths, named = [], dict[str, Aggregator]()
    for text in arguments:
        match = re.fullmatch(_NAMED, text)
        spec = match[2] if match else text
        if _is_path(text, spec, has_input, elsewhere):
            if has_input:
                raise UsageError(
                    f"{text} is a path; to read several, leave out -i, repeat -i or quote a glob"
                )
            paths.append(text)
            continue
        aggregator = component(spec, "aggregator")
        name = match[1] if match else type(aggregator).__name__.lower()
        if name in (*named, "key_fields", "self"):
            raise UsageError(f"the name {name!r} is taken; give this one another: NAME={spec}")
        named[name] = aggregator
    return paths, named


def _is_path(text: str, spec: str, has_input: bool, elsewhere: bool) -> bool:
    """Tell whether an argument is a path and not an aggregator. Refuse one that is neither."""
    known = installed("aggregator")
    call = re.fullmatch(_SPEC, spec)
    exists = os.path.lexists(text)
    if call and call[1].rpartition(":")[2] in known:
        return exists and not text.isidentifier()
    if exists or text == "-":
        return True
    if has_input or (call and call[2] and "." not in call[1]):
        return False  # To be refused as an aggregator, with the names of those installed.
    if elsewhere or re.search(r"[*?[]|:/", text):
        return True
    if re.fullmatch(r"\w+ *(=|!=|!?~|[<>]| in | not in ).*", text):
        raise UsageError(
            f"{text!r} is no path and no aggregator. If it is a condition, put --where before it."
            f" The aggregators are {', '.join(known)}."
        )
    if meant := [name for name in known if name.lower() == text.lower()]:
        raise UsageError(f"{text!r} is no path and no aggregator. Did you mean {meant[0]!r}?")
    raise MRError(f"there is no file or directory {text} (in {os.getcwd()})")
