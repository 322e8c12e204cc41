"""The base class of output formats, and the types of the columns that they write."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, BinaryIO, ClassVar, NamedTuple

from mrcore.model.field_types import Json, reader_of
from mrcore.model.records import MISSING

# From the narrowest. A leading zero, as in a postcode, makes text: a number would lose it.
_SPELLINGS: dict[type, str] = {
    bool: "true|false|True|False",
    int: "-?(?:0|[1-9][0-9]{0,17})",
    Decimal: r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-][0-9]{1,3})?",
}
# What a column of each declared type tries, in place of those. Dates stay texts.
_DECLARED: dict[str, dict[type, str]] = {
    "bool": {bool: _SPELLINGS[bool]},
    "int": {kind: _SPELLINGS[kind] for kind in (int, Decimal)},
    "number": {Decimal: _SPELLINGS[Decimal]},
    "float": {float: f"{_SPELLINGS[Decimal]}|-?inf|nan"},
    "json": {Json: ".*"},
}


class Column(NamedTuple):
    name: str
    # str, int, Decimal or bool; or, only where it was declared, float or Json.
    type: type = str

    @staticmethod
    def typed(
        names: Sequence[str], rows: Iterable[Sequence[str]], types: Mapping[str, str] = {}
    ) -> "tuple[list[Column], Iterator[list[Any]]]":
        """Give each column its type in `types`, or the narrowest of all its values.

        `rows` is read twice.
        """
        tried = (_DECLARED.get(types[name], {}) if name in types else _SPELLINGS for name in names)
        fitting = [[(kind, re.compile(p).fullmatch) for kind, p in each.items()] for each in tried]
        known = [name in types for name in names]
        for row in rows:
            for i, text in enumerate(row):
                if fitting[i] and text not in MISSING:
                    fitting[i], known[i] = [each for each in fitting[i] if each[1](text)], True
        kinds = [
            fit[0][0] if fit and sure else str for fit, sure in zip(fitting, known, strict=True)
        ]
        readers = list(map(reader_of, kinds))
        values = (
            [None if t in MISSING else read(t) for read, t in zip(readers, row, strict=True)]
            for row in rows
        )
        return list(map(Column, names, kinds)), values


class Exporter:
    """An output format, chosen with `--as`. Set `name`, and write `write`."""

    name: ClassVar[str]
    # Whether it gets typed values even without --typed. Otherwise every value is a text.
    typed: ClassVar[bool] = False
    # Whether a command uses it by default when stdout is a terminal.
    for_terminal: ClassVar[bool] = False

    def write(
        self, columns: Sequence[Column], rows: Iterable[Sequence[Any]], stream: BinaryIO
    ) -> None:
        """Write the rows, which come lazily and once. A missing typed value is None."""
        raise NotImplementedError
