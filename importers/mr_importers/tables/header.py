"""Checks that a table's first row really is its header, and that the delimiter fits."""

import re
from collections.abc import Sequence

from mr_importers.tables.rows import quoted_rows
from mrcore import MISSING, format_option

_DELIMITERS = {",": "','", ";": "';'", "\t": r"'\t'", "|": "'|'"}
_NAME_THE_COLUMNS = f"name the columns with {format_option(fields=...)}"
_NUMBER = r"[+-]?\d+(?:[.,]\d+)?"
# A time of day, an address, JSON or a W3C directive.
_NOT_A_NAME = r'\d\d:\d\d:\d\d|^\d{1,3}(?:\.\d{1,3}){3}|^\[?\{"|^#(?:Version|Software|Fields):'

# How a number, an amount or a date starts.
_NUMERIC = r"[-+(]?[$€£¥]?\.?\d"
# A log level, a stand-in for no value, a long number, a date, a key=value pair or a web address.
_DATA = (
    r"^(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|-|N/A|NULL|null)$"
    rf"|^{_NUMERIC}|\d{{5}}|\d[-/.]\d\d?[-/.]\d|\w=\S|://|@\w+\."
)
# An amount, or a stand-in for no value.
_NO_UNIT = rf"(?i){_NUMERIC}|(?:-*|\?|n/?a|nan|null|none|unknown)$"
_YEAR_OR_MONTH = r"(?:19|20)\d\d(?:-\d\d|[- ]?Q[1-4])?"
# The last words of common column names.
_COLUMN_WORD = (
    "id|name|key|value|type|kind|category|label|tag|code|title|description|comment|text|message"
    "|level|status|state|city|country|region|address|email|user|username|host|url|path|file"
    "|date|time|timestamp|item|product|customer|team|group|department|language"
)


def filled(row: Sequence[str]) -> int:
    """Return the number of cells, without the empty ones at the end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(_NUMBER, cell))


def other_delimiter(lines: list[str], delimiter: str, width: int) -> str | None:
    """Name a delimiter that splits the lines evenly into more than `width` columns."""
    for other, spelling in _DELIMITERS.items():
        if other != delimiter:
            rows = [row for row in quoted_rows(iter(lines), other) if row != []]
            widths = [len(row) if isinstance(row, list) else 0 for row in rows]
            usual = max(widths, key=widths.count, default=0)
            even = widths.count(usual) * 2 > len(widths)
            if (even and usual > max(width, 1)) or (width <= 1 and widths and widths[0] > 1):
                advice = format_option("csv", delimiter=spelling.strip("'"))
                return f"its columns seem to be separated by {spelling}: add {advice}"
    return None


def header_problem(rows: list[tuple[int, list[str]]]) -> str | None:
    """Say why the first of these rows, each with the number of lines above it, is no header."""
    (above, header), *body = rows
    width = filled(header)
    wider = [lines for lines, row in body if filled(row) > width]
    narrower = [lines for lines, row in body if len(row) < width]
    if len(wider) * 2 > len(body) or (width == 1 and wider and wider[0] == body[0][0]):
        widths = [filled(row) for _, row in body if filled(row) > width]
        usual = max(widths, key=widths.count)
        return _title(above, width, "more", next(n for n, row in body if filled(row) >= usual))
    if len(narrower) == len(body) > 1:
        return _title(above, width, "fewer", narrower[0])
    names = [cell.strip() for cell in header[:width]]
    if all(map(is_number, names)) or any(re.search(_NOT_A_NAME, name) for name in names):
        return f"line {above + 1} looks like data, not a header: {_NAME_THE_COLUMNS}"
    return None


def is_surely_header(line: str, header: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Return whether there is evidence that a first row names the columns, and is no record.

    No cell may look like data, and either some column's values are unlike its name, as numbers
    are, or the names are common ones. `line` is the first row as it stands in the file.
    """
    names = [cell.strip() for cell in header[: filled(header)]]
    rows = [row for row in body if row != header and len(row) >= len(names)]
    columns = [[row[index].strip() for row in rows] for index in range(len(names))]
    common = [bool(re.fullmatch(_COLUMN_WORD, _last_word(name))) for name in names]
    for name, column in zip(names, columns, strict=True):
        is_period = common[0] and re.fullmatch(_YEAR_OR_MONTH, name)
        if name and (name in column or (re.search(_DATA, name) and not is_period)):
            return False
    # A sentence has a space after its commas, and several words between them.
    if ", ".join(names) in line and all(" " in name for name in names):
        return False
    if any(map(_is_unlike_its_name, names, columns)):
        return True
    return common[0] or sum(common) * 2 > len(names)


def unit_in_first_row(body: Sequence[Sequence[str]]) -> str | None:
    """Return a cell of the first row that looks like a unit: a word above a column of numbers."""
    if len(body) < 3 or any(is_number(cell.strip()) for cell in body[0]):
        return None
    for index, cell in enumerate(body[0]):
        below = [row[index].strip() for row in body[1:] if len(row) > index]
        values = [value for value in below if value not in MISSING]
        if len(values) > 1 and all(map(is_number, values)) and not re.match(_NO_UNIT, cell.strip()):
            return cell
    return None


def _last_word(name: str) -> str:
    return "".join(re.findall("[A-Z]?[a-z]+|[A-Z]+", name)[-1:]).lower()


def _is_unlike_its_name(name: str, column: Sequence[str]) -> bool:
    """Return whether nearly all of a column's values have a trait that its name lacks."""
    values = [value for value in column if value not in MISSING]
    if not name or not values:
        return False
    traits = [f"^{_NUMERIC}", "(?i)^(?:true|false)$", r"^/|://|@\w+\."]
    if len(values) > 1:
        # One value could have these by chance.
        traits += [r"\d", "^[A-Z]"]
    return any(
        sum(bool(re.search(trait, value)) for value in values) * 3 >= len(values) * 2
        for trait in traits
        if not re.search(trait, name)
    )


def usual_delimiter(lines: Sequence[str]) -> str | None:
    """Return the delimiter that splits most of the lines into the same number of cells."""
    best, most_cells = None, 1
    for delimiter in _DELIMITERS:
        rows = [row for row in quoted_rows(iter(lines), delimiter) if row != []]
        widths = [len(row) if isinstance(row, list) else 0 for row in rows]
        usual = max(widths, key=lambda width: (widths.count(width), width), default=0)
        if usual > most_cells and widths.count(usual) * 2 >= len(widths):
            best, most_cells = delimiter, usual
    return best


def _title(above: int, width: int, comparison: str, skip: int) -> str:
    return (
        f"line {above + 1} names {width} {'column' if width == 1 else 'columns'}, but the rows "
        f"below have {comparison}. If it is a title above the header, "
        f"add {format_option(skip_lines=skip)}; otherwise {_NAME_THE_COLUMNS}"
    )
