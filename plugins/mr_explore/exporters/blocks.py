"""Export blocks of records through an exporter's `convert_lines`, in any process."""

import io
from collections.abc import Sequence
from itertools import groupby

from mrcore import Column, Exporter, decode, encode
from mrcore.model import true_text, wire
from mrcore.model.capabilities import capability

_CHUNK_SIZE = 64 << 10


class BlockConverter:
    """Turns blocks of marked TSV lines into an exporter's output. That follows its `header`."""

    def __init__(self, exporter: Exporter, names: Sequence[str]) -> None:
        self._exporter = exporter
        self._columns = [Column(name) for name in names]
        self.header = self._written([])

    @classmethod
    def of(cls, exporter: Exporter, names: Sequence[str]) -> "BlockConverter | None":
        """Return a converter, if the exporter has the fast path and can be sent to a worker."""
        if not (names and capability(exporter, "convert_lines", ("write", "lines"))):
            return None
        import pickle

        try:
            pickle.dumps(exporter)
        except (pickle.PicklingError, AttributeError, TypeError):
            return None
        return cls(exporter, names)

    def __call__(self, block: bytes) -> bytes:
        # Larger texts outgrow the processor's cache, and take twice as long.
        chunks = (block[i : i + _CHUNK_SIZE] for i in range(0, len(block), _CHUNK_SIZE))
        return b"".join(map(self._convert_block, wire.whole_lines(chunks)))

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
        convert_lines = self._exporter.convert_lines  # type: ignore[attr-defined]
        return encode(convert_lines(self._columns, lines)) if lines else b""

    def _written(self, rows: list[list[str]]) -> bytes:
        stream = io.BytesIO()
        self._exporter.write(self._columns, rows, stream)
        return stream.getvalue()


def _has_separators(line: str) -> bool:
    """Tell whether a value of a marked line may hold a TAB or a line end."""
    return true_text.MARK in line or "\r" in line
