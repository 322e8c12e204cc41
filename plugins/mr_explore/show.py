"""`mr show`: records as a table, a chart, or in a format for other tools."""

import contextlib
import io
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from mr_explore.follow.options import check_tail, follow_options, refusal
from mr_explore.output import RawWriter, RowWriter, output_options
from mr_explore.rows import Cells
from mrcore import Names, UsageError
from mrcore.cli import options
from mrcore.cli.flags import option_in
from mrcore.model import wire
from mrcore.model.conditions import AnyField
from mrcore.model.derived import EXACT_TIME, ORIGINAL
from mrcore.run.settings import INPUT

if TYPE_CHECKING:
    from mrcore import Dataset

_MOST_STACKED = 3


@click.command()
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True,
    type=click.Path(allow_dash=True, readable=False),
)  # fmt: skip
@click.option("--fields", metavar="A,B", multiple=True, help="Show these stored or derived fields.")
@option_in(
    INPUT, "--extract", metavar="FIELD~REGEX", multiple=True,
    help="Add a field for each named group of a regex. May repeat.",
)  # fmt: skip
@option_in(
    INPUT, "--grep", metavar="REGEX", multiple=True,
    help="Keep the records with a match in any field. May repeat; all must match.",
)  # fmt: skip
@click.option("--sort", metavar="FIELD", help="Sort by a field: numbers by value, times in order.")
@click.option("--reverse", is_flag=True, help="Sort with the highest first.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Show the first N records.")
@click.option("--chart", is_flag=True, help="Draw bars for the sorted or last numeric field.")
@follow_options
@output_options
@options("let")
@options("where", "since", "until", "tz", "format", "encoding", "skip_unknown", "max_bad")
@options("engine", "hadoop_options")
def show(
    paths: Sequence[str],
    fields: Sequence[str],
    extract: Sequence[str],
    grep: Sequence[str],
    sort: str | None,
    reverse: bool,
    limit: int | None,
    chart: bool,
    follow: bool,
    tail: int | None,
    form: str | None,
    typed: bool,
    **given: Any,
) -> None:
    """Show the records of a dataset or a log as a table or a chart, or export them.

    \b
    Examples:
      mr show by-ip --sort count --reverse --limit 10 --chart
      mr show access.log --where 'status>=500' --fields minute,ip,path --limit 20
      mr show -f --tail 10 access.log --fields minute,status,path
      mr show app.log --grep 'timeout|refused' --as raw
      mr show hdfs:///user/me/by-ip --as csv > by-ip.csv
    """
    from mr_explore.exporters.table import Table
    from mrcore.cli import settings
    from mrcore.cli.commanding import open_with_progress, reporter, writing_records

    is_raw = form == "raw"
    if is_raw and (fields or chart or typed):
        raise UsageError("--as raw writes whole lines; leave out --fields, --chart and --typed")
    output = RawWriter() if is_raw else RowWriter(form or "table", typed, chart)
    if reverse and sort is None:
        raise UsageError("--reverse needs --sort FIELD")
    wanted = [ORIGINAL] if is_raw else _listed(fields)
    given, made = _with_own_fields(settings(**given), extract, grep)
    needs = [name for name in (*wanted, sort, *made) if name and not name.isdecimal()]
    # A script that reads plain lines from a pipe must go on getting them.
    by_position = any(name and name.isdecimal() for name in (*wanted, sort))
    wants_records = sys.stdout.isatty() or grep or is_raw
    given["detect"] = "always" if wants_records and not by_position else True
    check_tail(follow, tail)
    if follow and (sort or chart):
        raise refusal("--sort" if sort else "--chart", "that needs all the records first")
    if follow or (list(paths) == ["-"] and not (sort or chart)):
        from mr_explore.follow.showing import Columns, follow_records, streams_stdin

        columns, live = Columns(wanted, made), {**given, "indir": paths}
        if follow:
            return follow_records(columns, output, live, limit, tail)
        if streams_stdin(columns, output, live, limit):
            return None
    with _holding_messages():
        dataset = open_with_progress(list(paths), needs=needs, **given)
    if is_raw and dataset.fields and dataset.named and not dataset.format:
        raise UsageError("--as raw is for raw logs, as a dataset keeps no lines; use --as tsv")
    picked = wanted if is_raw else list(dict.fromkeys(_pick(dataset, name) for name in wanted))
    if made and not picked:
        picked = list(dict.fromkeys([*dataset.fields, *made]))
    names = picked or list(dataset.fields)
    sort = sort and _pick(dataset, sort)
    if isinstance(output.exporter, Table) and not fields:
        output.exporter.most_stacked, output.exporter.kept = _MOST_STACKED, sort or ""
    with writing_records():
        if limit is None and not chart:
            if sort is None:
                read = partial(dataset._blocks, picked, in_parallel=True)
            else:
                read = partial(_sorted, dataset, picked, sort, reverse, None)
            output.export(names, read, dataset.types, dataset._convert_file)
        else:
            rows: Iterable[Cells]
            if sort is None:
                rows = islice(dataset._marked_rows(*picked), limit)
            else:
                rows = islice(wire.rows_of(_sorted(dataset, picked, sort, reverse, limit)), limit)
            if chart:
                _chart(names, rows, sort, reverse)
            else:
                output.write(names, rows, dataset.types)
    reporter().log_all(dataset.messages())


def _with_own_fields(
    given: dict[str, Any], extract: Sequence[str], grep: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """Return settings with --extract and --grep among them, and the names of all new fields."""
    from mr_explore.fields import Extract, defined_fields

    extracts = [Extract.parse(text) for text in extract]
    searches = [AnyField("--grep", "~", pattern) for pattern in grep]
    for search in searches:
        search.test()  # This checks the pattern.
    made = [name for each in extracts for name in each.names]
    made += [text.partition("=")[0].strip() for text in given.get("let", ())]
    where = [*given.get("where", ()), *searches]
    return {**given, "derived": defined_fields(extracts), "where": where}, made


@contextlib.contextmanager
def _holding_messages() -> Iterator[None]:
    """On a terminal, hold messages back until after the records, which would scroll them away."""
    if not sys.stdout.isatty():
        yield
        return
    held = io.StringIO()
    click.get_current_context().call_on_close(lambda: sys.stderr.write(held.getvalue()))
    with contextlib.redirect_stderr(held):
        yield


def _listed(options: Sequence[str]) -> list[str]:
    """Split the values of --fields into names. As in CSV, one with a comma goes in quotes."""
    import csv

    rows = csv.reader((text.replace("\n", " ") for text in options), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _pick(dataset: "Dataset", field: str) -> str:
    """Return the name of a field that is given by name or by position."""
    names = Names(dataset.fields, bool(dataset.fields), lambda: dataset.derived)
    return names.pick(int(field) if field.isdecimal() and field not in names else field)


def _sorted(
    dataset: "Dataset",
    picked: Cells,
    field: str,
    reverse: bool,
    limit: int | None,
    convert: Callable[[bytes], bytes] | None = None,
) -> Generator[bytes, None, None]:
    """Yield blocks of the picked fields, sorted by a field that need not be among them."""
    from mr_explore.rows import SortKeys, sorted_blocks

    names = picked or dataset.fields
    # A time may be in a format of its own, or lack a year or the fraction of a second.
    key = EXACT_TIME if dataset._holds_time(field) else field
    extra = [name for name in dict.fromkeys([field, key]) if name not in names]
    read = [*names, *extra]
    keys = SortKeys(read.index(key), read.index(field), len(extra), reverse)
    keyed = dataset._blocks(read if extra else picked, keys.prefixed, in_parallel=True)
    with contextlib.closing(keyed):
        yield from map(convert or bytes, sorted_blocks(keyed, limit))


def _chart(names: Cells, rows: Iterable[Cells], sort: str | None, reverse: bool) -> None:
    from mr_explore.chart import draw_chart, first_numeric
    from mr_explore.grid import Screen
    from mr_explore.output import answer_zone
    from mr_explore.rows import spooled
    from mr_explore.timelines import find_timeline
    from mrcore import time_zone

    # Keys come first, and are labels even if they are hours or statuses.
    candidates = [names.index(sort)] if sort in names[1:] else []
    candidates += range(len(names) - 1, 0, -1) if len(names) > 1 else [0]
    with spooled(rows) as rows:
        value = first_numeric(names, rows, candidates)
        is_axis = len(names) > 1 and sort in (None, names[0])
        if is_axis and (timeline := find_timeline(names[0], rows, time_zone(answer_zone()))):
            rows = timeline.filled(rows, [""] * (len(names) - 1), reverse)
        with spooled(rows) as rows:
            draw_chart(names, rows, value, Screen(sys.stdout.buffer))
