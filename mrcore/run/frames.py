"""Build a pandas DataFrame from columns of text. Each distinct text is converted once."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import groupby
from typing import Any

from mrcore.errors import MRError
from mrcore.model import true_text, wire
from mrcore.model.column_types import ColumnProfile
from mrcore.model.exporter import python_type
from mrcore.model.field_types import Json, reader_of
from mrcore.model.records import MISSING
from mrcore.streaming.batches import Batch

try:
    import numpy
    import pandas
except ImportError:
    raise MRError("to_pandas() needs pandas: pip install pandas") from None

# Text stays in Python's objects, which can hold bytes that are not UTF-8.
_DTYPES: dict[type, Any] = {int: "Int64", Decimal: "float64", float: "float64", bool: "boolean"}
_THREADS = 4


class FrameBuilder:
    """Gathers marked texts by column, and gives each column its declared or inferred type."""

    def __init__(self, names: Sequence[str], types: Mapping[str, str]) -> None:
        self.names = names
        self._columns = [_Column(types.get(name)) for name in names]

    def add_columns(self, columns: Iterable[Sequence[str]]) -> None:
        for own, texts in zip(self._columns, columns, strict=True):
            own.add_texts(texts)

    def add_blocks(self, blocks: Iterable[bytes]) -> None:
        """Add lines of TSV."""
        width = len(self.names)
        for block in blocks:
            cells = wire.cells_of(wire.decode(block))
            self.add_columns(cells[position::width] for position in range(width))

    def add_batches(self, batches: Iterable[Batch], positions: Sequence[int]) -> None:
        """Add the batches of one file. Those that have `arrays()` are never split into texts."""
        wanted = sorted(positions)
        pairs = ((batch, batch.arrays() if hasattr(batch, "arrays") else None) for batch in batches)
        for has_arrays, group in groupby(pairs, lambda pair: bool(pair[1])):
            if not has_arrays:
                for batch, _ in group:
                    columns = batch.cut(wanted)[0].columns
                    self.add_columns(columns[position] for position in positions)
                continue
            chunks = list(zip(*(arrays or () for _, arrays in group), strict=True))
            ordered = [chunks[wanted.index(position)] for position in positions]
            # pyarrow lets other threads run while it hashes.
            with ThreadPoolExecutor(_THREADS) as pool:
                for own, encoded in zip(self._columns, pool.map(_encoded, ordered), strict=True):
                    own.add_encoded(*encoded)

    def build(self) -> Any:
        series = [column.series() for column in self._columns]
        return pandas.DataFrame(dict(zip(self.names, series, strict=True)), copy=False)


def _encoded(chunks: Sequence[Any]) -> tuple[list[str], Any]:
    """Return the distinct texts of arrays of UTF-8, and for each row the index of its own."""
    import pyarrow

    # A file may have over 2 GB of them.
    whole = pyarrow.chunked_array(chunks).cast(pyarrow.large_binary())
    encoded = whole.dictionary_encode().combine_chunks()
    texts = encoded.dictionary.view(pyarrow.large_string()).to_numpy(zero_copy_only=False)
    return texts.tolist(), encoded.indices.to_numpy()


class _Column:
    """The rows of a column, as indexes into a list of texts in which few repeat."""

    def __init__(self, declared: str | None) -> None:
        self._profile = ColumnProfile(declared)
        self._texts: list[str] = []
        self._indexes = [numpy.zeros(0, "int64")]

    def add_texts(self, texts: Sequence[str]) -> None:
        index_of = dict(zip(dict.fromkeys(texts), range(len(texts)), strict=False))
        indexes = numpy.fromiter(map(index_of.__getitem__, texts), "int64", len(texts))
        self.add_encoded(list(index_of), indexes)

    def add_encoded(self, texts: list[str], indexes: Any) -> None:
        if true_text.MARK in "".join(texts):
            texts = list(map(true_text.unmark, texts))
        # The first few texts mostly show that a column has no other type.
        self._profile.add(texts[:10])
        self._profile.add(texts)
        self._indexes.append(indexes.astype("int64") + len(self._texts))
        self._texts += texts

    def series(self) -> Any:
        kind, indexes = python_type(self._profile), numpy.concatenate(self._indexes)
        read = reader_of(kind)
        if kind is Json:
            # No two rows may share a list or a dict, which the user can change.
            texts = map(self._texts.__getitem__, indexes.tolist())
            return pandas.Series([None if t in MISSING else read(t) for t in texts], dtype=object)
        if kind is str:
            values = numpy.array(self._texts, object)
            for missing in MISSING:
                values[values == missing] = None
            return pandas.Series(values[indexes], dtype=object, copy=False)
        value_of = {text: None if text in MISSING else read(text) for text in set(self._texts)}
        typed = pandas.Series(list(map(value_of.__getitem__, self._texts)), dtype=_DTYPES[kind])
        return pandas.Series(typed.array.take(indexes), copy=False)
