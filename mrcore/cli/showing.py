"""`mr show`: a dataset as a table, a chart, or in a format for other tools."""

import contextlib
import csv
import io
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import click

from mrcore import wire
from mrcore.cli import tables
from mrcore.cli.options import PATH, options
from mrcore.cli.terminal import Console
from mrcore.errors import MRError, UsageError, printable
from mrcore.local import sorting
from mrcore.records import MISSING, Names
from mrcore.settings import Settings
from mrcore.storage.files import as_blocks
from mrcore.storage.inputs import LocalStore, Store, has_scheme
from mrcore.storage.survey import Request, survey
from mrcore.streaming.ordering import order_token

Rows = Iterator[list[str]]

_SORT_MEMORY = 256 << 20
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


@click.command()
@click.argument("path", metavar="DIR", type=PATH)
@click.option("--sort", metavar="FIELD", help="Sort by a field, numbers as numbers.")
@click.option("--reverse", is_flag=True, help="Sort with the highest first.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Show the first N records.")
@click.option("--chart", is_flag=True, help="Draw bars for the sorted or last numeric field.")
@click.option(
    "--as", "form", type=click.Choice(["table", "tsv", "csv", "jsonl"]), help="[default: table]"
)
@options("engine", "hadoop_options")
@click.pass_obj
def show(
    console: Console,
    /,
    path: str,
    sort: str | None,
    reverse: bool,
    limit: int | None,
    chart: bool,
    form: str | None,
    **settings: Any,
) -> None:
    """Show a dataset as a table, a chart, CSV or JSON Lines.

    \b
    Examples:
      mr show top-file
      mr show by-ip --sort count --reverse --limit 10 --chart
      mr show hdfs:///user/me/by-ip --as csv > by-ip.csv
    """
    if chart and form not in (None, "table"):
        raise UsageError(f"--chart draws in a table, not in {form}")
    if reverse and sort is None:
        raise UsageError("--reverse needs --sort FIELD")
    names, rows = _read(path, Settings.checked(**settings), console)
    with contextlib.ExitStack() as stack:
        column = None
        if sort is not None:
            column = names.position(int(sort) if sort.isdecimal() and sort not in names else sort)
            spills = stack.enter_context(tempfile.TemporaryDirectory(prefix="mr-"))
            rows = _sorted(rows, column, reverse, spills)
        rows = islice(rows, limit)
        if chart:
            _chart(names, rows, column)
        elif form in (None, "table"):
            tables.print_table(names, rows)
        else:
            lines = {"tsv": _tsv, "csv": _csv, "jsonl": _jsonl}[form or ""](names, rows)
            while text := "".join(islice(lines, 500)):
                console.write(wire.encode(text))


def _read(path: str, settings: Settings, console: Console) -> tuple[Names, Rows]:
    store: Store = LocalStore()
    if settings.engine == "hadoop" or has_scheme(path):
        from mrcore.hadoop.filesystem import HadoopStore

        store = HadoopStore.connect(settings)
    found = survey([Request(path, None)], store)
    for warning in found.warnings:
        console.say(f"warning: {warning}")
    if len({feed.layout.names for feed in found.feeds}) > 1:
        raise MRError(f"{path} holds datasets with different fields; show one of them")
    layout = found.feeds[0].layout

    def rows() -> Rows:
        chunks = store.read([file for _, file in found.files])
        for block in as_blocks(chunks, layout, path):
            for line in wire.split_lines(block):
                row = line.split("\t")
                if len(row) == len(layout.names) and (line or layout.keeps_blank_lines):
                    yield row
                elif line:
                    raise MRError(
                        f"{path} has a line of {len(row)} fields, not {len(layout.names)}:"
                        f" {printable(line, 200)}"
                    )

    return Names(layout.names), rows()


def _sorted(rows: Rows, column: int, reverse: bool, spills: str) -> Rows:
    """Numbers, then other text, then missing values. Ties keep their order."""
    spiller = sorting.Spiller(os.path.join(spills, "run"), 1, 1, _SORT_MEMORY)
    for position, row in enumerate(rows):
        text, value = row[column], tables.as_number(row[column])
        rank = "c" if text in MISSING else "b" if value is None else "a"
        token = order_token(text if value is None else value, reverse)
        spiller.write(wire.encode("\t".join([f"{rank}{token}{position:012}", *row]) + "\n"))
    spiller.spill()
    for block in sorting.merge(spiller.runs.get(0, []), _SORT_MEMORY, os.path.join(spills, "m")):
        yield from (line.split("\t")[1:] for line in wire.split_lines(block))


def _chart(names: Names, rows: Rows, sorted_column: int | None) -> None:
    with tempfile.TemporaryFile() as spool:
        spool.writelines(map(wire.encode, _tsv(names, rows)))
        sample = list(islice(tables.spooled_rows(spool), 1000))
        # Keys come first, and are labels even if they are hours or statuses.
        candidates = [sorted_column] if sorted_column else []
        candidates += range(len(names) - 1, 0, -1) if len(names) > 1 else [0]
        numeric = (i for i in candidates if not sample or tables.is_numeric(r[i] for r in sample))
        if (value := next(numeric, None)) is None:
            raise MRError(f"there is nothing to chart: no numbers follow the field {names[0]!r}")
        tables.print_chart(names, spool, value)


def _tsv(names: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    return ("\t".join(row) + "\n" for row in rows)


def _jsonl(names: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    return (json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)


def _csv(names: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for row in chain([names], rows):
        line = io.StringIO()
        # Quoting every cell keeps a `;` in one from starting a new cell in European locales.
        quoting: Any = csv.QUOTE_ALL if any(";" in cell for cell in row) else csv.QUOTE_MINIMAL
        csv.writer(line, lineterminator="\n", quoting=quoting).writerow(map(_inert, row))
        yield line.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet takes a cell that starts with an apostrophe for text."""
    cell = cell.replace("\0", "\\x00")
    formula = cell.lstrip().startswith(_FORMULA_STARTS) and cell != "-"
    return f"'{cell}" if formula and tables.as_number(cell) is None else cell
