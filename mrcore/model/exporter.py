"""The base class of output formats, and the typed columns that they write."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, BinaryIO, ClassVar, NamedTuple

from mrcore.model.column_types import ColumnProfile
from mrcore.model.field_types import Json, reader_of
from mrcore.model.records import MISSING

# By `ColumnProfile.kind`. Dates stay texts, since JSON and CSV have no other place for them.
_PYTHON_TYPES = {"bool": bool, "int": int, "number": Decimal, "float": float, "json": Json}
_ROWS_PER_BATCH = 4096


class Column(NamedTuple):
    """The name of an exported column, and the Python type of its values."""

    name: str
    # str, int, Decimal or bool; or, only where it was declared, float or Json.
    type: type = str

    @staticmethod
    def typed(
        names: Sequence[str], rows: Iterable[Sequence[str]], types: Mapping[str, str] = {}
    ) -> "tuple[list[Column], Iterator[list[Any]]]":
        """Return the columns and the rows' values, with the `types` given or else inferred.

        `rows` is read twice.
        """
        columns = list(map(Column, names, map(python_type, profiles_of(names, rows, types))))
        return columns, typed_rows(columns, rows)


def typed_rows(columns: Sequence[Column], rows: Iterable[Sequence[str]]) -> Iterator[list[Any]]:
    """Yield rows of texts as values of the columns' types, with None for a missing one."""
    readers = [reader_of(column.type) for column in columns]
    for row in rows:
        yield [None if t in MISSING else read(t) for read, t in zip(readers, row, strict=True)]


def python_type(profile: ColumnProfile) -> type:
    """Return the type that a column's values have in Python."""
    return _PYTHON_TYPES.get(profile.kind, str)


def profiles_of(
    names: Sequence[str], rows: Iterable[Sequence[str]], types: Mapping[str, str]
) -> list[ColumnProfile]:
    """Read all the rows, and return each column's profile."""
    profiles = [ColumnProfile(types.get(name)) for name in names]
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_PER_BATCH)):
        for profile, texts in zip(profiles, zip(*batch, strict=True), strict=True):
            profile.add(texts)
    return profiles


class Exporter:
    """An output format, chosen with `--as`. Set `name`, and write `write`.

    One that writes a header and then each record on its own may add the fast path
    `convert_lines(columns, lines)`. It takes untyped records as one text of TSV lines, and returns
    the text that `write` would give for them after its header. It is called in worker processes.
    """

    name: ClassVar[str]
    # Whether it gets typed values even without --typed. Otherwise every value is a text.
    typed: ClassVar[bool] = False
    # Internal: whether a command uses it by default when stdout is a terminal.
    for_terminal: ClassVar[bool] = False

    def write(
        self, columns: Sequence[Column], rows: Iterable[Sequence[Any]], stream: BinaryIO
    ) -> None:
        """Write the rows, which come lazily and once. A missing typed value is None."""
        raise NotImplementedError

    def write_typed(
        self,
        names: Sequence[str],
        rows: Iterable[Sequence[str]],
        types: Mapping[str, str],
        stream: BinaryIO,
    ) -> None:
        """Give rows of texts their types, and write them. `rows` can be read several times.

        `types` has the names of the declared types. This is internal: a built-in exporter overrides
        it to convert whole columns at once.
        """
        self.write(*Column.typed(names, rows, types), stream)
