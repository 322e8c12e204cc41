"""Read the side file of `LookupMap` as people save it."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from mrcore import MRError, escape, printable

# A row's line number and its cells.
Row = tuple[int, list[str]]

_MOST_TITLE_ROWS = 20
_LONGEST_CELL = 2**31 - 1


class LookupTable(NamedTuple):
    """A side file with a column `key` and the columns `adds`. `name` is for messages."""

    name: str
    delimiter: str
    key: str
    adds: Sequence[str]

    def read(self, path: str) -> dict[str, list[tuple[str, ...]]]:
        """Return the columns `adds` of all the rows, by their key."""
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            rows = (row for row in self._rows(file.readlines()) if _filled(row[1]))
        head = list(islice(rows, _MOST_TITLE_ROWS))
        skipped, columns, header = self._layout(head)
        table: dict[str, list[tuple[str, ...]]] = {}
        for line, cells in chain(head[skipped:], rows):
            if len(cells) <= max(columns):
                raise self._error(
                    line,
                    f"{len(cells)} of the {max(columns) + 1} columns needed. Is it plain UTF-8"
                    f" text, and is `delimiter` {self.delimiter!r} right?",
                )
            if header and _filled(cells[len(header) :]):
                raise self._error(line, "more cells than the header has. Does one need quotes?")
            if cells != header:
                key, *added = (cells[column] for column in columns)
                table.setdefault(escape(key), []).append(tuple(added))
        return table

    def _rows(self, lines: list[str]) -> Iterator[Row]:
        """Yield the rows of plain TSV, or of CSV with quotes."""
        import csv

        delimiter = self.delimiter
        # Excel's way to name the delimiter.
        if lines and (declared := re.fullmatch(r'"?sep=([^"\n\0])"?\n', lines[0])):
            delimiter, lines[0] = declared[1], "\n"
        first = next((line for line in lines if delimiter in line.strip()), "")
        if delimiter == "\t" and not _is_all_quoted(first):
            yield from enumerate((line.removesuffix("\n").split("\t") for line in lines), 1)
            return
        spaced = first.count(f"{delimiter} ") == first.count(delimiter) or any(
            map(re.compile(f'{re.escape(delimiter)} +"').search, lines)
        )
        csv.field_size_limit(_LONGEST_CELL)
        reader = csv.reader(
            lines, delimiter=delimiter, skipinitialspace=spaced and delimiter != " ", strict=True
        )
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise MRError(f"{self.name}, row {line}: not valid CSV ({error})") from None

    def _layout(self, head: list[Row]) -> tuple[int, list[int], list[str]]:
        """Return how many rows are no data, the columns of the key and `adds`, and the header."""
        in_order = list(range(1 + len(self.adds)))
        lacking = None
        for count, (line, cells) in enumerate(head):
            found = [_find(name, cells) for name in self.adds]
            named = [column for column in found if column is not None]
            others = [column for column in range(len(cells)) if column not in named]
            is_first = all(_filled(above) < _filled(cells) for _, above in head[:count])
            key = _find(self.key, cells)
            if not (self.adds and others):
                continue
            if len(named) < len(found):
                # Not raised yet: it may be a title, with the real header below.
                if is_first and (named or key is not None):
                    lacking = self._lacking(self.adds[found.index(None)], line, cells)
                continue
            columns = [key if key is not None and key in others else others[0], *named]
            is_exact = not count and set(self.adds) <= {cell.strip() for cell in cells}
            has_title = any(len(above) < len(in_order) for _, above in head[:count])
            if key in others or (is_first and (is_exact or has_title or columns != in_order)):
                return count + 1, columns, cells
            # It may be data that happens to have these words. That is safe if the order is one.
            if columns != in_order:
                raise self._error(
                    line,
                    "this looks like a header, but has rows above it. Remove them, or if it is"
                    " data, put a header on line 1",
                )
        if lacking:
            raise lacking
        return 0, in_order, []

    def _lacking(self, name: str, line: int, header: list[str]) -> MRError:
        return self._error(
            line,
            f"the header has no {name!r}, only {printable(', '.join(header), 200)}. Name one of"
            " those in `adds`, or if this row is data, put a header above it",
        )

    def _error(self, line: int, problem: str) -> MRError:
        return MRError(f"{self.name}, line {line}: {problem}")


def _find(name: str, cells: list[str]) -> int | None:
    """Return the column of a name: an exact match, or one such as `Status Text` for status_text."""
    for spelling in (str.strip, _plain):
        if (wanted := spelling(name)) and wanted in (names := list(map(spelling, cells))):
            return names.index(wanted)
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _filled(cells: list[str]) -> int:
    """Return the number of cells that are not blank."""
    return sum(1 for cell in cells if cell.strip())


def _is_all_quoted(line: str) -> bool:
    cells = line.removesuffix("\n").split("\t")
    return all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells)
