"""Export blocks of records through an exporter's `convert_lines`, in any process."""

import io
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from itertools import groupby
from typing import Any

from mrcore import Column, Exporter, decode, encode
from mrcore.model import true_text, wire
from mrcore.model.capabilities import capability
from mrcore.model.column_types import ColumnProfile
from mrcore.model.exporter import python_type, typed_rows

Blocks = Generator[bytes, None, None]
Convert = Callable[[bytes], bytes]


class BlockConverter:
    """Turns blocks of marked TSV lines into an exporter's output. That follows its `header`."""

    def __init__(self, exporter: Exporter, names: Sequence[str], typed: bool) -> None:
        self._exporter = exporter
        self._columns = [Column(name) for name in names]
        self._typed = typed
        self.header = self._written([])

    @classmethod
    def of(
        cls, exporter: Exporter, names: Sequence[str], typed: bool = False
    ) -> "BlockConverter | None":
        """Return a converter, if the exporter has the fast path and can be sent to a worker.

        One that is `typed` has to `infer_types` before it converts.
        """
        if typed:
            described = ("write", "lines", "write_typed", "convert_lines")
            method = capability(exporter, "_convert_typed", described)
        else:
            method = capability(exporter, "convert_lines", ("write", "lines"))
        if not (names and method):
            return None
        try:
            pickle.dumps(exporter)
        except (pickle.PicklingError, AttributeError, TypeError):
            return None
        return cls(exporter, names, typed)

    def infer_types(
        self, convert_all: Callable[[Convert], Blocks], declared: Mapping[str, str]
    ) -> None:
        """Give the columns the types that fit all the records."""
        names = [column.name for column in self._columns]
        profiles = [ColumnProfile(declared.get(name)) for name in names]
        with closing(convert_all(_Profiler(deepcopy(profiles)))) as reports:
            for (report,) in wire.rows_of(wire.whole_lines(reports)):
                for profile, seen in zip(
                    profiles, pickle.loads(bytes.fromhex(report)), strict=True
                ):
                    profile.merge(seen)
        self._columns = list(map(Column, names, map(python_type, profiles)))

    def __call__(self, block: bytes) -> bytes:
        return b"".join(map(self._convert_block, wire.small_blocks([block])))

    def _convert_block(self, block: bytes) -> bytes:
        if not (true_text.has_marks(block) or b"\r" in block):
            return self._converted(decode(block))
        pieces = []
        for has_separators, lines in groupby(wire.split_lines(block), _has_separators):
            if has_separators:
                rows = [list(map(true_text.unmark, line.split("\t"))) for line in lines]
                pieces.append(self._written(rows).removeprefix(self.header))
            else:
                pieces.append(self._converted("\n".join(lines) + "\n"))
        return b"".join(pieces)

    def _converted(self, lines: str) -> bytes:
        exporter: Any = self._exporter
        convert = exporter._convert_typed if self._typed else exporter.convert_lines
        return encode(convert(self._columns, lines)) if lines else b""

    def _written(self, rows: list[list[str]]) -> bytes:
        stream = io.BytesIO()
        values = typed_rows(self._columns, rows) if self._typed else rows
        self._exporter.write(self._columns, values, stream)
        return stream.getvalue()


class _Profiler:
    """Turns a block into one line: the pickled profiles of the columns, in all blocks so far."""

    def __init__(self, profiles: list[ColumnProfile]) -> None:
        self._profiles = profiles

    def __call__(self, block: bytes) -> bytes:
        for lines in wire.small_blocks([block]):
            # Most columns are known to be text after the first few records.
            undecided = [i for i, profile in enumerate(self._profiles) if profile.fitting]
            cells = wire.cells_of(decode(lines)) if undecided else []
            for position in undecided:
                self._profiles[position].add(cells[position :: len(self._profiles)])
        return f"{pickle.dumps(self._profiles).hex()}\n".encode()


def _has_separators(line: str) -> bool:
    """Tell whether a value of a marked line may hold a TAB or a line end."""
    return true_text.MARK in line or "\r" in line
