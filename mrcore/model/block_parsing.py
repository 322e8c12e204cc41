"""Block parsers, which read many lines at once, and the one that a regular expression gives."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain, compress, count
from typing import Any, NamedTuple

from mrcore.model import wire

# From a block of whole lines to the wanted columns, each with an item for every line. It returns
# None to leave the block to the importer's `parse`. None in the first column leaves one line.
BlockParser = Callable[[bytes], Sequence[Sequence[str | None]] | None]
# From a block that starts and ends with a record to the wanted columns of the records' first lines,
# and the further lines of each record, with a LF before each line. It returns None to decline.
RecordParser = Callable[[bytes], tuple[list[list[str]], list[str]] | None]


class Entries(NamedTuple):
    """The records at the start of a block, each of which takes one or more whole lines."""

    # The lines of each record, without the last LF. If empty, it shares those of the one before.
    texts: Sequence[bytes]
    # The wanted columns. None in the first leaves a record to `row`, as one with a TAB must be.
    columns: Sequence[Sequence[str | None]]
    # Gives all the fields of a record, by its index.
    row: Callable[[int], Sequence[str]]


# From a block that starts with a record to its first records, or to None to decline.
EntryParser = Callable[[bytes], Entries | None]

_CLASS = r"\[\^?\]?(?:\\.|[^\]\\])*\]"
_PLAIN_TEXT = r"(?:[\w ,:;/\"'=<>@#%&!~-]|\\[^\w\n])+"
# The pieces of a pattern that matter when it is run over a block: an escape, a class with the
# literal that ends its run, a look at plain text nearby, the start of a group, or an odd repeat.
_TOKEN = (
    r"(?s)\\."
    rf"|(?P<set>{_CLASS})(?:(?=[*+]\)?(?P<stop>[\w ,:;/\"'=<>@#%&!~-]|\\\W)(?![?*{{])))?"
    rf"|(?P<look>\(\?<?[=!]{_PLAIN_TEXT}\))"
    r"|(?P<group>\((?:\?P<\w+>|(?!\?)))"
    r"|\(\?."
    r"|[*+?}]\+"
)
# What can see past the end of a line, depends on the groups, or takes a line end as any other text.
_NEEDS_ONE_LINE = r"\\[AZzDW1-9]|\(\?[^:]|[*+?}]\+"


class LinePattern:
    """A regular expression that matches the whole of a line, and whose groups are its fields.

    If it has named groups, those alone are fields. A group that is empty or takes no part gives
    `missing`. Lines with one of the characters of `unless` are left to the importer's `parse`: name
    the escape character here, if the pattern does not know it. `within_line` promises that the
    pattern neither takes a line end nor looks past one, so it is run over a block as it stands.
    """

    def __init__(
        self,
        pattern: str,
        flags: int = 0,
        *,
        unless: str = "",
        within_line: bool = False,
        missing: str = "",
    ) -> None:
        self.missing = missing
        self.within_line = within_line
        self.pattern = pattern
        self.flags = flags
        self.unless = unless

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self.flags)

    @cached_property
    def _groups(self) -> list[int]:
        """The number of each field's group."""
        return list(self._compiled.groupindex.values() or range(1, self._compiled.groups + 1))

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the named groups."""
        return tuple(self._compiled.groupindex)

    def gives(self, names: Sequence[str]) -> bool:
        """Tell whether there is a group for each of these fields, in their order."""
        return len(names) == len(self._groups) and self.fields in ((), tuple(names))

    def parse(self, line: str) -> Sequence[str] | None:
        """Return the fields of a line, or None if it does not match."""
        match = self._compiled.fullmatch(line)
        return [match[group] or self.missing for group in self._groups] if match else None

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        """Return a parser for the fields at the `wanted` positions, which ascend."""
        groups = [self._groups[position] for position in wanted]
        one_line = self._narrowed(groups)
        if one_line is None:
            return PatternParser(self._compiled, groups, None, self.unless, self.missing)
        not_blank = r"(?!\n)" if one_line.fullmatch("") else ""
        # Each match starts where the last one ended, and the first line that fails ends the search.
        every_line = re.compile(rf"{not_blank}(?:{one_line.pattern})\n|(?s:.+)", one_line.flags)
        numbers = range(1, len(groups) + 1)
        return PatternParser(one_line, numbers, every_line, self.unless, self.missing)

    def record_parser(self, wanted: Sequence[int]) -> RecordParser | None:
        """Return a parser of records that go on until the next line that matches, if one can be."""
        one_line = self._narrowed([self._groups[position] for position in wanted])
        if one_line is None or self.unless or self.missing:
            return None
        first_line = re.compile(rf"\n(?!\n)(?:{one_line.pattern})(?=\n)", one_line.flags)
        return partial(_split_records, first_line)

    def _narrowed(self, groups: Sequence[int]) -> re.Pattern[str] | None:
        """Return the pattern for a line within a block, with only these groups, or None."""
        narrowed = _for_blocks(self.pattern, groups, self.within_line)
        if narrowed is None or self.flags & re.VERBOSE:
            return None
        one_line = re.compile(narrowed, self.flags & ~re.DOTALL | re.MULTILINE)
        return one_line if one_line.groups == len(groups) else None


def _split_records(
    first_line: re.Pattern[str], block: bytes
) -> tuple[list[list[str]], list[str]] | None:
    """Cut a block at the first lines of its records. What lies between them is further lines."""
    before, *pieces = first_line.split("\n" + wire.decode(block))
    if before:
        return None
    pieces[-1] = pieces[-1].removesuffix("\n")
    step = first_line.groups + 1
    *columns, further = (pieces[index::step] for index in range(step))
    if len(further) + "".join(further).count("\n") != count_lines(block):
        return None  # A match ran over a line end.
    for index, column in enumerate(columns):
        if not all(column):
            columns[index] = [value or "" for value in column]
    return columns, further


class PatternParser:
    """Runs one `findall` over a block. If some line fails, it matches the lines one by one."""

    def __init__(
        self,
        one_line: re.Pattern[str],
        groups: Sequence[int],
        every_line: re.Pattern[str] | None,
        unless: str,
        missing: str,
    ) -> None:
        self._missing = missing
        self._one_line = one_line
        self._groups = groups
        self._every_line = every_line
        self._unless = wire.encode(unless)

    def __call__(self, block: bytes) -> list[list[str | None]]:
        text = wire.decode(block)
        columns = self._find_all(text, count_lines(block)) or self._match_each(text)
        if self._missing:
            for index, column in enumerate(columns):
                if "" in column:
                    columns[index] = [self._missing if text == "" else text for text in column]
        for line in lines_with(block, self._unless):
            columns[0][line] = None
        return columns

    def rows(self, block: bytes) -> list[tuple[str, ...]] | None:
        """Return each line's fields as they were found, or None unless every line is regular."""
        is_odd = any(character in block for character in self._unless + b"\t\r")
        if is_odd or self._missing or len(self._groups) == 1:
            return None
        return self._find_rows(wire.decode(block), count_lines(block))

    def _find_all(self, text: str, lines: int) -> list[list[Any]] | None:
        rows = self._find_rows(text, lines)
        if rows is None:
            return None
        if len(self._groups) == 1:
            return [rows]
        values, width = list(chain.from_iterable(rows)), len(self._groups)
        return [values[index::width] for index in range(width)]

    def _find_rows(self, text: str, lines: int) -> list[Any] | None:
        if self._every_line is None:
            return None
        # The NUL makes one more row. A line that failed, or a match that ran over a line end, would
        # leave fewer.
        rows = self._every_line.findall(text + "\0")
        if len(rows) != lines + 1:
            return None
        rows.pop()
        return rows

    def _match_each(self, text: str) -> list[list[Any]]:
        fullmatch = self._one_line.fullmatch
        matches = [fullmatch(line) if line else None for line in text.split("\n")[:-1]]
        return [[match and (match[group] or "") for match in matches] for group in self._groups]


def entries_of(
    texts: Sequence[bytes], fields: Sequence[Sequence[str]], wanted: Sequence[int]
) -> Entries:
    """Make entries, given a column for each of their fields."""
    columns: list[list[str | None]] = [list(fields[position]) for position in wanted]
    for values in fields:
        if wire.has_separators("".join(values)):
            for index in compress(count(), map(wire.has_separators, values)):
                columns[0][index] = None
    return Entries(texts, columns, lambda index: [values[index] for values in fields])


def count_lines(block: bytes) -> int:
    """Return the number of line ends. `replace` finds them several times as fast as `count`."""
    return len(block) - len(block.replace(b"\n", b""))


def declined_lines(column: Sequence[str | None]) -> list[int]:
    """Return the indexes of the lines that a block parser's first column leaves to `parse`."""
    # To test texts for truth is several times as fast as to compare them with None.
    if all(column) or None not in column:
        return []
    return [index for index, value in enumerate(column) if value is None]


def lines_with(block: bytes, characters: bytes) -> Iterator[int]:
    """Yield the index of each line that has one of these bytes, once for each that it has."""
    for character in characters:
        line = start = 0
        while (found := block.find(character, start)) >= 0:
            line += block.count(b"\n", start, found)
            yield line
            start = block.index(b"\n", found)


def _for_blocks(pattern: str, groups: Sequence[int], within_line: bool = False) -> str | None:
    """Rewrite a line's pattern to capture only `groups`, and to stay within its line in a block.

    Return None if the pattern might match a line differently there.
    """
    numbers = count(1)
    pieces = []
    end = 0
    for token in re.finditer(_TOKEN, pattern):
        piece: str | None = token[0]
        if token["group"]:
            piece = token[0] if next(numbers) in groups else "(?:"
        elif within_line:
            pass
        elif token["set"]:
            piece = _within_line(token["set"], token["stop"])
        elif not token["look"] and re.fullmatch(_NEEDS_ONE_LINE, token[0]):
            piece = None
        if piece is None:
            return None
        pieces += [pattern[end : token.start()], piece]
        end = token.end()
    return "".join(pieces) + pattern[end:]


def _within_line(characters: str, stop: str | None) -> str | None:
    """Return a character class that is safe to repeat in a block, or None."""
    if not re.fullmatch(characters, "\n"):
        return characters
    if not characters.startswith("[^"):
        return None
    # A run that must end at a character which it cannot hold is never backtracked into. It is left
    # alone, since a class of one character is several times as fast as one of two.
    if stop and not re.fullmatch(characters, stop[-1]):
        return characters
    members = characters[2:]
    return r"[^\n" + ("\\" if members[0] in "]-" else "") + members
