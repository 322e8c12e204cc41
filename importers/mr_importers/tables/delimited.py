"""The formats `csv` and `tsv`."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, islice, tee
from operator import length_hint
from typing import ClassVar

import attrs

from mr_importers.columns import CR_HINT, Columns, column_names, field_list, listed
from mr_importers.multiline import comments_in, lines_in
from mr_importers.sampling import Sample, first_lines
from mr_importers.tables.header import (
    filled,
    header_problem,
    is_number,
    is_surely_header,
    other_delimiter,
    unit_in_first_row,
    usual_delimiter,
)
from mr_importers.tables.rows import (
    Header,
    Row,
    RunawayQuote,
    is_zeek,
    lines_to_a_row,
    plain_rows,
    quoted_rows,
    zeek_rows,
)
from mrcore import Importer, Unparsable, UsageError, WrongFormat, encode, format_option
from mrcore.model.table_parsing import Table

_SAMPLE_LINES = 50
_MOST_COLUMNS = 20_000
_QUOTES_HINT = "for quoted cells, use the format csv: " + format_option("csv", delimiter=r"\t")
_DELIMITER_HELP = r"The character between columns; \t is TAB."

# For each separator: the characters that stand for it, and the decimal marks that go with it.
_STYLES = {",": (",", "."), ".": (".", ","), " ": (" \xa0\u202f", ",."), "'": ("'\u2019", ".")}
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]\d?)"


def separator(value: str) -> str:
    if value not in ("", *_STYLES):
        raise UsageError(f"thousands must be a comma, a point, a space or ', not {value!r}")
    return value


def plain_numbers(thousands: str) -> Callable[[str], str]:
    """Give a function that rewrites a cell such as `1,200.5` as `1200.5`, and leaves all others."""
    separators, marks = _STYLES[thousands]
    # India groups by two, above the last three digits.
    digits = "2,3" if thousands == "," else "3"
    grouped = rf"[1-9]\d{{0,2}}(?:[{separators}]\d{{{digits}}}){{0,9}}[{separators}]\d{{3}}"
    number = re.compile(
        rf"(?!{_OCTET}(?:\.{_OCTET}){{3}}$)[+-]?(?:{grouped}|\d+)(?:[{marks}]\d+)?", re.ASCII
    ).fullmatch
    table = str.maketrans(marks, "." * len(marks), separators)
    return lambda cell: cell.strip().translate(table) if number(cell.strip()) else cell


def _delimiter(value: str) -> str:
    value = "\t" if value in (r"\t", "tab") else value
    if not isinstance(value, str) or len(value) != 1 or value in '"\r\n\0':
        raise UsageError(rf"the delimiter must be one character, such as ; or \t, not {value!r}")
    return value


def _line_count(value: int | str) -> int:
    if not str(value).isdecimal():
        raise UsageError(f"skip-lines must be a number of lines, not {value!r}")
    return int(value)


@attrs.define(slots=False)
class Csv(Importer):
    """Comma-separated values, with a header or with --fields.

    Quoted cells may hold delimiters and line breaks. Files are matched by column name, so their
    columns may differ. A row with too few or too many cells is rejected.

    Example: mr import csv --delimiter ';' sales.csv -o sales
    """

    name = "csv"
    splittable = False
    looks_ahead = False
    certainty = 1
    guesses: ClassVar[Sequence[dict[str, str]]] = [{"delimiter": other} for other in ";\t|"]
    _quotes_by_default: ClassVar[bool] = True
    # The first rows, if nothing but their look can tell whether the first is a header.
    _first_rows = ()  # type: Sequence[list[str]]
    # How `read` takes the rows that come next, if a block parser can do the same.
    _table = None  # type: Table | None
    # How many lines that parser has taken, which `read` never saw.
    lines_passed_over = 0

    fields: tuple[str, ...] = attrs.field(
        default=(),
        converter=field_list,
        metadata={"help": "Names for a file with no header, or the header's columns to keep: a,b."},
    )
    delimiter: str = attrs.field(
        default=",", converter=_delimiter, metadata={"help": _DELIMITER_HELP}
    )
    skip_lines: int = attrs.field(
        default=0,
        converter=_line_count,
        metadata={"help": "How many lines, such as a title, to skip at the top of each file."},
    )
    thousands: str = attrs.field(
        default="",
        kw_only=True,
        converter=separator,
        metadata={"help": "The separator in numbers such as 1,200, which are then stored as 1200."},
    )

    def conversion_hint(self, text: str) -> str:
        grouped = re.fullmatch(r"-?[0-9]{1,3}(([,' ])[0-9]{3})+(\.[0-9]+)?", text)
        if not grouped:
            return ""
        return f"To read it as one, use {format_option(self.name, thousands=grouped[2])}"

    @property
    def table_delimiter(self) -> str:  # type: ignore[override]
        is_plain = self._quotes_by_default and not (self.skip_lines or self.thousands)
        return self.delimiter if is_plain else ""

    def field_names(self, lines: Iterator[str]) -> Sequence[str]:
        """Return the names in a file's header, or refuse a file whose first row cannot be one."""
        if self.fields:
            return self.fields
        sample = [*islice(lines, self.skip_lines), *first_lines(lines, _SAMPLE_LINES)]
        if len(sample) == 1 and "\r" in sample[0].rstrip("\r"):
            raise WrongFormat(CR_HINT)
        unread = iter(sample)
        rows: list[tuple[int, list[str]]] = []
        problem = None
        above = 0
        for row in self._rows(unread):
            if isinstance(row, Unparsable) and not rows:
                problem = f"cannot read the header: {row}"
                break
            if isinstance(row, list) and not rows and len(row) > _MOST_COLUMNS:
                raise WrongFormat(f"line {above + 1} has over {_MOST_COLUMNS:,} columns")
            if isinstance(row, list) and filled(row):
                rows.append((above, row))
            above = len(sample) - length_hint(unread)
        if not rows and not problem:
            return ()
        if headers := [_names(row) for _, row in rows if isinstance(row, Header)]:
            return list(dict.fromkeys(chain(*headers)))
        if len(rows) < 2 or filled(rows[0][1]) < 2:
            # Any text is a table of one column, or of no rows.
            self.certainty = 0
        table = sample[rows[0][0] if rows else above :]
        width = max((len(row) for _, row in rows[:1]), default=0)
        problem = other_delimiter(table, self._in_use, width) or problem or header_problem(rows)
        if problem:
            raise WrongFormat(problem, sample)
        self._first_rows = [row for _, row in rows]
        return _names(rows[0][1])

    def certainty_for(self, sample: Sample) -> int:
        """Let a table be detected only on evidence that its first row is a header."""
        if not self._first_rows or not set(self.names).isdisjoint(sample.fields):
            return self.certainty
        header, *body = self._first_rows
        line = next(line for line in sample.lines if line.strip())
        return self.certainty if is_surely_header(line, header, body) else 0

    def caveat(self) -> str:
        """Return a warning if the sample seems to have a second header row, of units."""
        unit = unit_in_first_row(self._first_rows[1:]) if self._first_rows else None
        if unit is None:
            return ""
        return (
            f"the row below the header has {listed([unit])} where the others have numbers."
            " It may give the units, but it counts as a record"
        )

    def record_start(
        self, before: Iterator[bytes], after: Iterator[bytes]
    ) -> tuple[int, object] | None:
        """Find a row's start. The state is the file's lines down to its header or first row."""
        if self.split_state is None:
            top, before = tee(before)
            self.split_state = self._head(lines_in(top))
            del top  # It would keep every block that `before` gives.
        if self.split_state is None:
            return None
        if self._is_zeek:
            for line in comments_in(before):
                if line.startswith("#fields\t") and line.removeprefix("#fields").strip():
                    self.split_state = (*self.split_state[:-1], line)
            return 0, self.split_state
        passed = lines_to_a_row(after, self._in_use, self._spaced) if self._quoted else 0
        return None if passed is None else (passed, self.split_state)

    def _head(self, lines: Iterator[str]) -> tuple[str, ...] | None:
        """Return the lines down to the header or first row, or None if that row is unusual."""
        sample = first_lines(lines, self.skip_lines + _SAMPLE_LINES)
        unread = iter(sample)
        for row in self._rows(unread):
            if isinstance(row, Unparsable):
                return None
            if "".join(row).strip():
                if self._is_zeek and not isinstance(row, Header):
                    return None
                return tuple(sample[: len(sample) - length_hint(unread)])
        return None

    def read(self, lines: Iterator[str]) -> Iterator[Row | None]:
        head = self.split_state or ()
        items = self._read(chain(head, lines), first_number=1 - len(head))
        if head:
            # The task that has the top of the file accounts for these lines.
            for _ in self._read(iter(head), 1):
                next(items)
            self.notes.clear()
        return items

    def _read(self, lines: Iterator[str], first_number: int) -> Iterator[Row | None]:
        columns = None
        header: list[str] | None = None
        numbers = count(first_number)
        for row in self._rows(line for line, _ in zip(lines, numbers, strict=False)):
            if isinstance(row, RunawayQuote) and row.endless:
                start = next(numbers) + self.lines_passed_over - row.lines
                raise WrongFormat(
                    f"a quote in the row that starts on line {start} is never "
                    f"closed, so it would take in {row.lines} lines or more; close or remove it"
                )
            if isinstance(row, Unparsable):
                yield row
            elif not "".join(row).strip():
                if len(row) > 1:
                    self.note("rows with only empty cells were skipped")
                yield None
            elif columns is None or isinstance(row, Header):
                names = _names(row[:_MOST_COLUMNS])
                if isinstance(row, Header) or self._is_header(names):
                    header, columns = row, Columns(names, self.names)
                    self._table = self._table_of(columns, header)
                    yield None
                else:
                    columns = Columns(self.fields, self.names)
                    self._table = self._table_of(columns, None)
                    yield self._record(row, columns)
            elif row == header and columns.width > 1:
                self.note("repeats of the header were skipped")
                yield None
            else:
                yield self._record(row, columns)

    def table_for(self, block: bytes) -> Table | None:
        """Say how the next rows are read, once `read` has seen the first."""
        return self._table

    def _table_of(self, columns: Columns, header: list[str] | None) -> Table | None:
        """Describe the rows below a header, unless they get a note or their cells are changed."""
        if self.thousands or (self._quoted and (self._spaced or isinstance(header, Header))):
            return None
        if columns.dropped and not self.fields:
            return None
        # Zeek's directives, and cells that get a note about their quotes.
        unless = [b"\n#"] if isinstance(header, Header) else []
        if not self._quoted:
            unless += [b'\n"', encode(f'{self._in_use}"')]
        return Table(self._in_use, columns.width, columns.sources, self._quoted, header, unless)

    def _rows(self, lines: Iterator[str]) -> Iterator[Row]:
        """Split a file into rows; what stands above the table gives empty ones."""
        self._in_use = self.delimiter
        for _ in islice(lines, self.skip_lines):
            yield []
        for first in lines:
            # Excel's way to name the delimiter.
            if declared := re.fullmatch(r'"?sep=([^"\r\0])"?', first):
                self._in_use = declared[1]
            elif first.strip():
                break
            yield []
        else:
            return
        delimiter = self._in_use
        lines = chain([first], lines)
        self._quoted = self._quotes_by_default or all(map(_is_quoted, first.split(delimiter)))
        self._spaced = first.count(delimiter + " ") == first.count(delimiter) > 0
        self._is_zeek = is_zeek(first, delimiter)
        if self._is_zeek:
            yield from zeek_rows(lines, delimiter)
        elif self._quoted:
            yield from quoted_rows(lines, delimiter, self._spaced)
        else:
            yield from plain_rows(lines, delimiter)

    def _is_header(self, names: Sequence[str]) -> bool:
        """Return whether a file's first row is its header. With `fields`, it must have all."""
        if not self.fields:
            if numbers := [name for name in names if is_number(name)]:
                advice = format_option(self.name, fields=...)
                self.note(f"{listed(numbers)} became names; give {advice} if there is no header")
            return True
        present = set(names)
        lacking = [name for name in self.fields if name not in present]
        if 0 < len(lacking) < len(self.fields):
            self.note(f"the first row was read as data, since it lacks {listed(lacking)}")
        return not lacking

    def _record(self, row: list[str], columns: Columns) -> Row:
        """Return a row with its cells in the dataset's order, or the reason to reject it."""
        if len(row) != columns.width:
            if len(row) < columns.width or filled(row) > columns.width:
                return self._wrong_width(row, columns.width)
            del row[columns.width :]
        if columns.dropped and not self.fields:
            self.note(columns.dropped_note)
        if not self._quoted and '"' in "".join(row) and any(map(_is_quoted, row)):
            self.note(f"quotes were kept; {_QUOTES_HINT}")
        return columns.arrange(list(map(self._plain, row)) if self.thousands else row)

    @cached_property
    def _plain(self) -> Callable[[str], str]:
        return plain_numbers(self.thousands)

    def _wrong_width(self, row: list[str], width: int) -> Unparsable:
        if breaks := sum(cell.count("\n") for cell in row):
            return RunawayQuote(breaks + 1)
        reason = f"expected {width} cells, found {len(row)}"
        if not self._quoted and any(cell.startswith('"') for cell in row):
            return Unparsable(f"{reason}; {_QUOTES_HINT}")
        hint = other_delimiter(row, self._in_use, width - 1) if len(row) == 1 else None
        return Unparsable(f"{reason}; {hint}" if hint else reason)


@attrs.define(slots=False)
class Tsv(Csv):
    r"""Tab-separated values, with a header or with --fields.

    Each line is one row, and quotes are ordinary characters unless the header is quoted. For a
    spreadsheet's export, which quotes some cells, use csv with --delimiter '\t'. Zeek's
    #fields line is a header.

    Example: mr import tsv --fields ip,count counts.tsv -o counts
    """

    name = "tsv"
    guesses = ()
    _quotes_by_default = False

    delimiter: str = attrs.field(
        default="\t", converter=_delimiter, metadata={"help": _DELIMITER_HELP}
    )


def why_not_a_table(lines: Sequence[str]) -> str | None:
    """Say what keeps lines that look like a table from being read as one, if they do."""
    sample = list(lines[:_SAMPLE_LINES])
    delimiter = usual_delimiter(sample)
    if delimiter is None:
        return None
    rows = [row for row in quoted_rows(iter(sample), delimiter) if isinstance(row, list) and row]
    # In prose and in log messages, a space follows a comma.
    if delimiter == "," and all(cell[:1] == " " for cell in rows[-1][1:]):
        return None
    format = "tsv" if delimiter == "\t" else "csv"
    options = {} if delimiter in ",\t" else {"delimiter": delimiter}
    with_header = format_option(format, **options) if options else f"the format {format}"
    try:
        names = listed(Csv(delimiter=delimiter).field_names(iter(sample)))
    except WrongFormat as error:
        # The advice about options names no format, and the user has named none either.
        problem = str(error).replace("'FORMAT(", f"'{format}(")
        return f"it looks like a table, for {with_header}, but {problem}"
    if len(rows) == 1:
        return f"it has one line, {names}. If that is a header with no rows, use {with_header}"
    return (
        f"it looks like a table, but nothing shows that its first row, {names}, is a header. "
        f"If it is, use {with_header}; "
        f"if not, name the columns with {format_option(format, **options, fields=...)}"
    )


def _names(header: list[str]) -> Sequence[str]:
    return column_names(cell.strip() for cell in header[: filled(header)])


def _is_quoted(cell: str) -> bool:
    return len(cell) > 1 and cell[0] == cell[-1] == '"'
