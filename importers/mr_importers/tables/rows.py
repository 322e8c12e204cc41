"""Splitting delimited lines into cells."""

import csv
import re
from collections.abc import Iterator

from mrcore import Unparsable, decode
from mrcore.model.block_parsing import count_lines

Row = list[str] | Unparsable

_LONGEST_CELL = 2**31 - 1
# Short lines and short cells take many times the room of their text.
_MOST_LINES = _MOST_CELLS = 100_000


class Header(list[str]):
    """A row that the file itself calls its header."""


class RunawayQuote(Unparsable):
    """A quote that is not properly closed has made one bad row of several lines."""

    def __init__(self, lines: int, endless: bool = False) -> None:
        super().__init__(f"a quote is not properly closed, and takes in {lines} lines")
        self.lines = lines
        self.endless = endless


def quoted_rows(lines: Iterator[str], delimiter: str, spaced: bool = False) -> Iterator[Row]:
    """Read RFC 4180 rows, taking only their lines. With `spaced`, spaces may follow a delimiter."""
    # The engine bounds the size of a record.
    csv.field_size_limit(_LONGEST_CELL)
    start = 0

    def ended(line: str) -> str:
        if reader.line_num - start >= _MOST_LINES:
            raise RunawayQuote(_MOST_LINES + 1, endless=True)
        if len(line) > _MOST_CELLS and reader.line_num == start:
            outside_quotes = re.sub('"[^"]*"?', "", line)
            if outside_quotes.count(delimiter) > _MOST_CELLS:
                raise csv.Error(f"the row has over {_MOST_CELLS:,} cells")
        return line + "\n"

    reader = csv.reader(
        map(ended, lines), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )
    while True:
        start = reader.line_num
        try:
            yield next(reader)
        except StopIteration:
            return
        except RunawayQuote as error:
            yield error
        except csv.Error as error:
            yield _rejection(str(error), reader.line_num - start)


def lines_to_a_row(blocks: Iterator[bytes], delimiter: str, spaced: bool) -> int | None:
    """Return how many lines to pass over to be at a row's start, from an unknown place in a table.

    The place may be inside a quoted cell or not. Both are followed until they agree.
    """
    in_quotes = {False, True}
    passed = 0
    has_quotes = False
    for block in blocks:
        if b'"' in block:
            has_quotes = True
            for number, line in enumerate(decode(block).split("\n"), passed + 1):
                if len(line) > _MOST_CELLS:
                    return None
                if '"' in line:
                    in_quotes = {_ends_in_quotes(line, q, delimiter, spaced) for q in in_quotes}
                    if True not in in_quotes:
                        return number
        passed += count_lines(block)
        if passed > _MOST_LINES:
            break
    # A cell that is still open is never closed in time. The task before the cut reports that, as
    # long as it has two of the cell's lines.
    return None if has_quotes else 1


def _ends_in_quotes(line: str, starts_in_quotes: bool, delimiter: str, spaced: bool) -> bool:
    text = f'"{line}\n' if starts_in_quotes else f"{line}\n"
    try:
        next(csv.reader([text], delimiter=delimiter, skipinitialspace=spaced, strict=True))
    except csv.Error as error:
        return "end of data" in str(error)
    return False


def plain_rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    return (line.split(delimiter, _MOST_CELLS) for line in lines)


def is_zeek(first: str, delimiter: str) -> bool:
    return delimiter == "\t" and first.startswith(("#separator \\x", "#fields\t"))


def zeek_rows(lines: Iterator[str], delimiter: str) -> Iterator[Row]:
    """Yield the rows of a Zeek log, with `#fields` as a header and other directives as blank."""
    for line in lines:
        row = line.split(delimiter, _MOST_CELLS)
        if row[0] == "#fields":
            yield Header(row[1:])
        else:
            yield [] if line.startswith("#") else row


def _rejection(error: str, lines: int) -> Unparsable:
    """Turn an error of the csv module into a reason that a user can act on."""
    never_closed = "end of data" in error
    if lines > 1:
        return RunawayQuote(lines, never_closed)
    if never_closed:
        return Unparsable("a quote is never closed")
    if "new-line" in error:
        return Unparsable("a CR stands outside quotes")
    return Unparsable("text follows a closing quote" if "expected after" in error else error)
