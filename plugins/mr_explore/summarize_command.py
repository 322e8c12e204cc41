"""`mr summarize`: group and aggregate in one line, by way of an ordinary job."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from mr_explore.columns import Formula, is_formula
from mr_explore.follow.options import check_tail, follow_options
from mr_explore.output import RowWriter, answer_zone, output_options
from mrcore import Aggregator, MRError, UsageError
from mrcore.cli import (
    component,
    component_class,
    execute,
    installed,
    job_options,
    prepared,
    settings,
)
from mrcore.cli.commanding import reporter
from mrcore.cli.flags import option_in
from mrcore.model.expressions.comparisons import QUOTED
from mrcore.run.settings import INPUT
from mrcore.run.stats import recording

if TYPE_CHECKING:
    from mr_explore.answer import Answer
    from mr_explore.question import Columns
    from mrcore import Result

_NAMED = r"(?s)([^=(]+?)\s*=(.*)"
_SPEC = r"(?s)\s*([\w.:-]+)\s*(\(.*)?"
_SQL_AGGREGATES = {
    "avg": "Mean",
    "average": "Mean",
    "median": "Quantile(FIELD, 0.5)",
    "percentile": "Quantile",
    "count_distinct": "Distinct",
}


@click.command()
@click.argument(
    "arguments", metavar="[PATH]... [NAME=AGGREGATOR]...", nargs=-1, type=click.Path(readable=False)
)
@click.option("--by", metavar="FIELD", multiple=True, help="Group by a field. May repeat.")
@click.option("--every", metavar="SPAN", help="Group by periods such as 30s, 5m, 1h, 1d or 1w.")
@option_in(
    INPUT, "--extract", metavar="FIELD~REGEX", multiple=True,
    help="Add a field for each named group of a regex. May repeat.",
)  # fmt: skip
@click.option(
    "--top", type=click.IntRange(1), metavar="N",
    help="Keep the N rows whose first aggregator is highest.",
)  # fmt: skip
@click.option(
    "--per", metavar="FIELD", multiple=True, help="Apply --top within each value of a key."
)
@click.option(
    "--having", metavar="CONDITION", multiple=True,
    help="Keep the rows that meet this, before --top. May repeat; all must hold.",
)  # fmt: skip
@click.option("--sort", metavar="COLUMN", help="Sort the rows: numbers by value, times in order.")
@click.option("--reverse", is_flag=True, help="Sort with the highest first.")
@click.option("--fill", is_flag=True, help="Write the periods that have no records too.")
@click.option(
    "--fail-if", metavar="CONDITION", multiple=True,
    help="Exit with status 3 if a row meets this. May repeat; one is enough.",
)  # fmt: skip
@click.option("--chart", is_flag=True, help="Draw bars for the sorted or first numeric column.")
@follow_options
@output_options
@job_options
def summarize(
    arguments: Sequence[str],
    by: Sequence[str],
    every: str | None,
    extract: Sequence[str],
    top: int | None,
    per: Sequence[str],
    having: Sequence[str],
    sort: str | None,
    reverse: bool,
    fill: bool,
    fail_if: Sequence[str],
    chart: bool,
    follow: bool,
    tail: int | None,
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
      mr summarize logs --by route 'mb=Sum("result_size")/1e6' --having 'mb>1' --sort mb
      mr summarize logs --since 5m 'rate=Share("status>=500")' --fail-if 'rate>0.01'
      mr summarize -f access.log --tail 0 --every 10s 'errors=Share("status>=500")'
    """
    from mr_explore.answer import Answer
    from mr_explore.fields import PERIOD
    from mr_explore.question import Question

    check_tail(follow, tail)
    # A followed file may be yet to come.
    elsewhere = follow or component_class(given["engine"] or "local", "engine").scheme != "file"
    keys = [PERIOD, *by] if every else by
    paths, columns = _paths_and_columns(arguments, keys, bool(given["indir"]), elsewhere)
    if not (paths or given["indir"]):
        raise UsageError("there is no input; name a log or a dataset, or use -i PATH")
    given["indir"] = paths or given["indir"]
    question = Question.of(
        columns, by=by, every=every, extract=extract, top=top, per=per, having=having, fill=fill
    )
    output = None
    if form or chart or typed:
        if given["outdir"] not in (None, "-") and not given["limit"]:
            raise UsageError("--as, --typed and --chart write to stdout; use > FILE in place of -o")
        output = RowWriter(form or "table", typed, chart)
    answer = Answer(
        question,
        answer_zone(),
        settings().get("since"),
        settings().get("until"),
        sort=sort,
        reverse=reverse,
        fail_if=fail_if,
        output=output,
        chart=chart,
    )
    for warning in answer.warnings():
        reporter().warn(warning)
    if follow:
        from mr_explore.follow.summarizing import follow_summary

        try:
            return follow_summary(answer, settings(**given), tail)
        except UsageError as error:
            raise _in_terms_of_options(error, by, every) from None

    # Groups with nothing asked of their form stream straight out.
    streams = question.keys and not (output or answer.changes_rows or fail_if)
    present: Any = None if streams else answer.present
    arguments_of_run = given
    writes = given["outdir"] not in (None, "-") and not (given["limit"] or given["dry_run"])
    if writes and not streams and settings().get("replace_partitions"):
        # The table must get only the final rows, and in one commit.
        present = partial(_replace_partitions, answer, given)
        to_stdout = dict.fromkeys(["outdir", "parts", "partition_by", "replace_partitions"])
        arguments_of_run = {**given, **to_stdout, "destination": given["outdir"]}
    with recording(reporter(), settings()) as record:
        try:
            result = execute(
                question.job(),
                table=True,
                present=present,
                detect="always",
                stats=None,
                **arguments_of_run,
            )
        except UsageError as error:
            raise _in_terms_of_options(error, by, every) from None
        record(result)
        if result.outdir and not given["dry_run"]:
            _finish_stored(answer, result, bool(fail_if), given)
        answer.check()
    limit = given["limit"]
    if limit:
        reporter().note(
            f"this was a trial on the first {limit:,} records. For the {limit:,} largest"
            f" groups of all the input, use --top {limit} in place of --limit"
        )


def _replace_partitions(
    answer: "Answer", given: dict[str, Any], names: Sequence[str], rows: Any
) -> None:
    """Arrange the job's rows, and make them partitions of the dataset of -o."""
    from mr_explore.rows import spooled
    from mr_explore.stored_answer import replace_partitions
    from mrcore.run.binding import emitted_types
    from mrcore.seams import Manifest

    with (
        spooled(answer.watching(answer.arranged(rows.marked))) as arranged,
        prepared(answer.question.job(), detect="always", **given) as (run, _),
    ):
        replace_partitions(run, Manifest(tuple(names), types=emitted_types(run.plan[-1])), arranged)


def _finish_stored(answer: "Answer", result: "Result", checks: bool, given: dict[str, Any]) -> None:
    """Do for the dataset of -o what `Answer.present` does for stdout."""
    question = answer.question
    rewrites = answer.changes_rows or not (question.keys or result.records_out)
    if not (rewrites or checks):
        return
    from mr_explore.rows import spooled
    from mr_explore.stored_answer import publish_rows
    from mrcore import open_dataset

    assert result.outdir
    store = {name: given[name] for name in ("engine", "hadoop_options")}
    stored = open_dataset(result.outdir, **store)._marked_rows() if result.records_out else iter(())
    with spooled(stored) as rows, spooled(answer.watching(answer.arranged(rows))) as arranged:
        if rewrites:
            with prepared(question.job(), **given) as (run, _):
                publish_rows(run, result, arranged)


def _in_terms_of_options(error: UsageError, by: Sequence[str], every: str | None) -> UsageError:
    """Return an error about a field as one about the option that asked for the field."""
    for key in by:
        if "," in key and repr(key) in str(error):
            meant = " ".join(f"--by {name.strip()}" for name in key.split(","))
            return UsageError(f"there is no field {key!r}; for several, write {meant}")
    if every:
        return UsageError(str(error).replace("period needs", "--every needs"))
    return error


def _paths_and_columns(
    arguments: Sequence[str], keys: Sequence[str], has_input: bool, elsewhere: bool
) -> tuple[list[str], "Columns"]:
    """Split the arguments into paths, and columns by their names.

    With `elsewhere`, paths cannot be looked for, as in an engine's own store.
    """
    paths = []
    columns: Columns = {}
    for text in arguments:
        match = re.fullmatch(_NAMED, text)
        spec = match[2] if match else text
        with _explaining_names(spec):
            column: Aggregator | Formula | None = _formula(text, [*keys, *columns])
        if column is None and _is_path(text, spec, has_input, elsewhere):
            if has_input:
                raise UsageError(
                    f"{text} is a path; to read several, leave out -i, repeat -i or quote a glob"
                )
            paths.append(text)
            continue
        if column is None:
            with _explaining_names(spec):
                column = component(spec, "aggregator")
        name = match[1] if match else type(column).__name__.lower()
        is_key = name in keys and not isinstance(column, Aggregator)
        if is_key or name in (*columns, "key_fields", "self"):
            raise UsageError(f"the name {name!r} is taken; give this one another: NAME={spec}")
        columns[name] = column
    return paths, columns


@contextlib.contextmanager
def _explaining_names(spec: str) -> Iterator[None]:
    """If a column is refused, and calls an aggregator by its name in SQL, say what to write."""
    try:
        yield
    except UsageError:
        known = installed("aggregator")
        ours = {**_SQL_AGGREGATES, **{name.lower(): name for name in known}}
        for name in re.findall(r"(\w+)\(", re.sub(QUOTED, "", spec)):
            if name not in known and name.lower() in ours:
                raise UsageError(
                    f"unknown aggregator {name!r}. Did you mean {ours[name.lower()]!r}? A field's"
                    " name goes in quotes, as in 'bytes=Sum(\"result_size\")'."
                ) from None
        raise


def _formula(text: str, earlier: Sequence[str]) -> "Formula | None":
    """Return the computed column that an argument defines, or None if it is something else."""
    if os.path.lexists(text):
        return None
    match, known = re.fullmatch(_NAMED, text), installed("aggregator")
    # A path such as logs/day=*/ or hdfs:///day=1 has more than a name before its `=`.
    if match and not re.search(r"[/:!<>~]", match[1]) and is_formula(match[2], earlier, known):
        return Formula.parse(match[2], earlier, known, lambda spec: component(spec, "aggregator"))
    if not match and is_formula(text, (), known):
        raise UsageError(f"a computed column needs a name, as in 'value={text}'")
    return None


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
