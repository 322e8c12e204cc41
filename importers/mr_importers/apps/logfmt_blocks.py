"""The block parser of logfmt: one pattern, with the keys in the order that the lines have them."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from mrcore import decode
from mrcore.model.block_parsing import BlockParser, LinePattern, declined_lines

_VALUE = r'"[^"]*"|[^ "]*'
# A run that only a space ends is the quickest to match.
_VALUE_AND_SPACE = r'(?:[^ "][^ ]* |"[^"]*" | )'
_PAIR = rf'(?:^| )([^\s="]+)=(?:{_VALUE})'
# Escapes, and the white space that the pattern does not know.
_LEFT_TO_PARSE = "\\\f\v"
_LINES_LEARNED_FROM = 50
_MOST_KEYS = 200


class LogfmtBlockParser:
    """Reads the lines whose keys are among the `names`, each at most once and in the usual order.

    That order, and which keys every line has, are learned from the lines that are declined. If the
    names are `chosen`, a line must have them all, and may have other keys too.
    """

    def __init__(self, names: Sequence[str], wanted: Sequence[int], chosen: bool) -> None:
        self._names = frozenset(names)
        self._chosen = chosen
        self._wanted = [names[position] for position in wanted]
        self._order: list[str] = []
        self._required = self._names
        self._captured: list[str] = []
        self._parser: BlockParser | None = None

    def __call__(self, block: bytes) -> Sequence[Sequence[str | None]] | None:
        columns = self._columns(block)
        declined = declined_lines(columns[0]) if columns else None
        if declined == []:
            return columns
        lines = decode(block).split("\n")[:-1]
        if declined:
            lines = [lines[index] for index in declined]
        return self._columns(block) if self._learn(lines) else columns

    def _columns(self, block: bytes) -> list[list[str | None]] | None:
        found = self._parser(block) if self._parser else None
        if found is None:
            return None
        by_key = dict(zip(self._captured, found, strict=False))
        size = len(found[0])
        columns: list[list[Any]] = [
            _unquoted(by_key[key]) if key in by_key else [""] * size for key in self._wanted
        ]
        for index in declined_lines(found[0]):
            columns[0][index] = None
        return columns

    def _learn(self, lines: list[str]) -> bool:
        """Put each new key after the one that it follows. Return whether the pattern changed."""
        known = len(self._order), self._required
        for line in islice(lines, _LINES_LEARNED_FROM):
            position = 0
            keys = re.findall(_PAIR, line)
            if self._chosen:
                if not self._names.issubset(keys):
                    continue
                if not self._order:
                    self._required = self._names.union(keys[:_MOST_KEYS])
            if not self._names.isdisjoint(keys):
                self._required = self._required.intersection(keys)
            for key in keys:
                if key in self._order:
                    position = self._order.index(key) + 1
                elif key in self._names or (self._chosen and len(self._order) < _MOST_KEYS):
                    self._order.insert(position, key)
                    position += 1
        if (len(self._order), self._required) == known:
            return False
        self._compile()
        return True

    def _compile(self) -> None:
        self._captured = [key for key in self._order if key in self._wanted]
        # A pattern needs a group, to tell which lines it declines.
        pieces = [] if self._captured else ["()"]
        to_come = set(self._required)
        for key in self._order:
            to_come.discard(key)
            end = " " if to_come else "(?: |$)"
            if key in self._captured:
                value = f"({_VALUE}){end}"
            elif to_come:
                value = _VALUE_AND_SPACE
            else:
                value = f"(?:{_VALUE}){end}"
            pair = f"{re.escape(key)}={value}"
            pieces.append(pair if key in self._required else f"(?:{pair}|)")
        pattern = LinePattern("".join(pieces), unless=_LEFT_TO_PARSE)
        self._parser = pattern.block_parser(range(len(self._captured) or 1))


def _unquoted(values: Sequence[str | None]) -> list[str | None]:
    if '"' not in "".join(filter(None, values)):
        return list(values)
    return [value and value.strip('"') for value in values]
