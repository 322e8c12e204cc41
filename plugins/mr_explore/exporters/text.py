"""Formats with one line of text for each record."""

import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, compress, count, islice, repeat
from json.encoder import encode_basestring_ascii
from operator import contains
from typing import Any, BinaryIO

from mr_explore.exporters.nesting import Rows, flat_json, flattened
from mr_explore.rows import as_number
from mrcore import MISSING, Column, Exporter, Json, decode, encode, escape, format_number
from mrcore.model import wire
from mrcore.model.field_types import reader_of

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_MAY_BE_FORMULA = rf"(?!-[\t\n])([^\S\t\n]*[{re.escape(''.join(_FORMULA_STARTS))}][^\t\n]*)"
_LINES_PER_WRITE = 500
_COMMA, _QUOTE = b',"'
_EMPTIED = dict.fromkeys(MISSING, "")
_NULLS = dict.fromkeys(MISSING, "null")
_PLAIN_IN_JSON = bytes(set(range(ord(" "), ord("~") + 1)) - set(b'"\\'))


class _Lines(Exporter):
    """An exporter whose output is the lines that `lines` yields."""

    def lines(self, columns: Sequence[Column], rows: Rows) -> Iterator[str]:
        raise NotImplementedError

    def write(self, columns: Sequence[Column], rows: Rows, stream: BinaryIO) -> None:
        lines = self.lines(columns, rows)
        while text := "".join(islice(lines, _LINES_PER_WRITE)):
            stream.write(encode(text))


class Tsv(_Lines):
    """TAB-separated lines with no header, as a job writes them.

    Example: mr show logs --fields ip,path --as tsv
    """

    name = "tsv"

    def lines(self, columns: Sequence[Column], rows: Rows) -> Iterator[str]:
        for row in flattened(columns, rows):
            try:
                line = "\t".join(row)
            except TypeError:
                row = list(map(_text, row))
                line = "\t".join(row)
            if "\n" in line or "\r" in line or line.count("\t") >= len(row):
                line = "\t".join(map(escape, row))
            yield line + "\n"

    def convert_lines(self, columns: Sequence[Column], lines: str) -> str:
        return lines

    def _convert_typed(self, columns: Sequence[Column], lines: str) -> str:
        return _typed_lines(columns, lines)


class Csv(_Lines):
    """CSV with a header. A cell that a spreadsheet would take for a formula gains a leading '.

    Example: mr show logs --as csv --typed
    """

    name = "csv"

    def lines(self, columns: Sequence[Column], rows: Rows) -> Iterator[str]:
        import csv

        for row in chain([[column.name for column in columns]], flattened(columns, rows)):
            cells, line = [_inert(_text(value)) for value in row], io.StringIO()
            # Quoting every cell keeps a `;` in one from starting a new cell in European locales.
            quoting: Any = csv.QUOTE_ALL if any(";" in c for c in cells) else csv.QUOTE_MINIMAL
            # The writer quotes a cell with a CR only if its own lines end in one.
            csv.writer(line, lineterminator="\r\n", quoting=quoting).writerow(cells)
            yield line.getvalue()[:-2] + "\n"

    def convert_lines(self, columns: Sequence[Column], lines: str) -> str:
        text = "\n" + lines.replace("\0", "\\x00")
        # A pattern that starts with one plain character is searched for much faster.
        for separator in "\t\n":
            text = re.sub(separator + _MAY_BE_FORMULA, lambda m: m[0][0] + _inert(m[1]), text)
        block = encode(text[1:]).replace(b'"', b'""')
        rows = io.BytesIO(block).readlines()
        # As in `lines`, a row with a semicolon has quotes around every cell.
        fully_quoted = _rows_with(b";", block, rows)
        if len(fully_quoted) == len(rows):
            return decode(_all_quoted(block))
        if len(columns) == 1:
            fully_quoted.update(number for number, row in enumerate(rows) if row == b"\n")
        for number in _rows_with(b',"', block, rows) - fully_quoted:
            rows[number] = _some_quoted(rows[number])
        quoted = _all_quoted(b"".join(map(rows.__getitem__, fully_quoted)))
        for number, row in zip(fully_quoted, io.BytesIO(quoted), strict=True):
            rows[number] = row
        return decode(b"".join(rows).replace(b"\t", b","))

    def _convert_typed(self, columns: Sequence[Column], lines: str) -> str:
        return self.convert_lines(columns, _typed_lines(columns, lines))


class JsonLines(_Lines):
    """One JSON object for each record. Without --typed, every value is a string.

    Example: mr show logs --as jsonl --typed
    """

    name = "jsonl"

    def lines(self, columns: Sequence[Column], rows: Rows) -> Iterator[str]:
        keys = [f"{_json(column.name)}: " for column in columns]
        return ("{" + ", ".join(map(str.__add__, keys, map(_json, row))) + "}\n" for row in rows)

    def convert_lines(self, columns: Sequence[Column], lines: str) -> str:
        return _objects(columns, lines, typed=False)

    def _convert_typed(self, columns: Sequence[Column], lines: str) -> str:
        return _objects(columns, lines, typed=True)


def _objects(columns: Sequence[Column], lines: str, typed: bool) -> str:
    """Turn lines of TSV into JSON objects."""
    cells, width = wire.cells_of(lines), len(columns)
    members = []
    for position, column in enumerate(columns):
        texts, slot = cells[position::width], "%s"
        if typed and column.type is not str:
            cells[position::width] = _rewritten(texts, column, _json)
        elif typed and _has_missing(texts):
            cells[position::width] = map(_NULLS.get, texts, map(encode_basestring_ascii, texts))
        elif _is_plain_in_json("".join(texts)):
            slot = '"%s"'
        else:
            cells[position::width] = map(encode_basestring_ascii, texts)
        members.append(f"{_json(column.name).replace('%', '%%')}: {slot}")
    template = "{" + ", ".join(members) + "}\n"
    return template * (len(cells) // width) % tuple(cells)


def _is_plain_in_json(text: str) -> bool:
    return text.isascii() and not text.encode().translate(None, _PLAIN_IN_JSON)


def _typed_lines(columns: Sequence[Column], lines: str) -> str:
    """Return lines of TSV with each value as a typed export writes it."""
    cells, width = wire.cells_of(lines), len(columns)
    by_column: list[Iterable[str]] = []
    for position, column in enumerate(columns):
        texts = cells[position::width]
        if column.type is str:
            by_column.append(map(_EMPTIED.get, texts, texts) if _has_missing(texts) else texts)
        else:
            by_column.append(_rewritten(texts, column, flat_json if column.type is Json else _text))
    return wire.join_rows(zip(*by_column, strict=True))


def _has_missing(texts: list[str]) -> bool:
    return any(map(texts.__contains__, MISSING))


def _rewritten(texts: list[str], column: Column, write: Callable[[Any], str]) -> Iterable[str]:
    """Return what `write` makes of each text's value. It is called once for each distinct text."""
    # Any other whole number is written as it was read.
    distinct = {"-0"} if column.type is int else set(texts).difference(MISSING)
    values = map(reader_of(column.type), distinct)
    written = dict(zip(distinct, map(write, values), strict=True))
    written.update(dict.fromkeys(MISSING, write(None)))
    return map(written.get, texts, texts)


def _json(value: object) -> str:
    if isinstance(value, Decimal):
        return format_number(value)  # By way of a float, it could lose digits.
    return "null" if isinstance(value, float) and not math.isfinite(value) else json.dumps(value)


def _text(value: str | bool | int | float | Decimal | None) -> str:
    if isinstance(value, str | float):
        return str(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else format_number(value)


def _rows_with(characters: bytes, block: bytes, rows: Sequence[bytes]) -> set[int]:
    """Return the numbers of a block's rows that have one of the characters."""
    numbers: set[int] = set()
    for character in filter(block.__contains__, characters):
        numbers.update(compress(count(), map(contains, rows, repeat(character))))
    return numbers


def _all_quoted(block: bytes) -> bytes:
    """Turn lines of TSV into CSV with quotes around every cell."""
    return (b'"' + block.replace(b"\t", b'","').replace(b"\n", b'"\n"'))[:-1]


def _some_quoted(row: bytes) -> bytes:
    """Return a line of TSV with quotes around each cell that has a comma or a quote."""
    cells = row[:-1].split(b"\t")
    return b"\t".join([b'"%s"' % c if _COMMA in c or _QUOTE in c else c for c in cells]) + b"\n"


def _inert(cell: str) -> str:
    """Return a cell that a spreadsheet takes for text: a formula gains a leading apostrophe."""
    cell = cell.replace("\0", "\\x00")
    formula = cell.lstrip().startswith(_FORMULA_STARTS) and cell != "-"
    return f"'{cell}" if formula and as_number(cell) is None else cell
