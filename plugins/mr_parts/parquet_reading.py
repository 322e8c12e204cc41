"""Read the wanted columns of a Parquet part as the texts that were written."""

import contextlib
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow._compute as kernels
from pyarrow._parquet import ParquetReader

from mr_parts.parquet_columns import ColumnFormat, formats_of, key_positions
from mr_parts.parquet_schema import READ_OPTIONS, offsets_of, schema_of, values_of
from mrcore import MRError, decode, encode, printable
from mrcore.model import true_text
from mrcore.seams import Batch, Split

_ROWS_PER_BATCH = 8192
_ENCODE_NULLS = kernels.DictionaryEncodeOptions("encode")
_TO_TEXT = kernels.CastOptions(pa.string())


class _Rows(Batch):
    """Rows of a part, whose texts are made only if they are asked for."""

    # Whether some value may have a TAB or a line end.
    is_escaped = False

    def __init__(
        self, file: str, first: int, stored: dict[int, Any], formats: list[ColumnFormat], exact: Any
    ) -> None:
        """A column in `stored` is an array, or the one text that a partition has."""
        self.file, self.first = file, first
        self._stored, self._formats, self._exact = stored, formats, exact

    @cached_property
    def _columns(self) -> dict[int, list[str]]:  # type: ignore[override]
        columns = {position: self._texts(position) for position in self._stored}
        if self._has_patches():
            _patch(columns, self._exact)
        return columns

    def _texts(self, position: int, indexes: Sequence[int] | None = None) -> list[str]:
        """Return a column's texts, without any patches: all, or those of some rows."""
        column = self._stored[position]
        if isinstance(column, str):
            texts = [column] * len(self._exact if indexes is None else indexes)
        else:
            if indexes is not None:
                buffers = [None, pa.py_buffer(array("i", indexes))]
                rows = pa.Array.from_buffers(pa.int32(), len(indexes), buffers)
                column = _call("array_take", column, rows)
            texts = _texts(column, self._formats[position])
        return list(map(true_text.mark, texts)) if self.is_escaped else texts

    def cut(self, wanted: Sequence[int]) -> Any:
        if self._has_patches():
            return super().cut(wanted)
        columns = {position: self._texts(position) for position in wanted}
        return Batch(self.file, self.first, columns).cut(wanted)

    def as_lines(self, width: int) -> tuple[bytes, int] | None:
        arrays = self.arrays()
        if not arrays or list(self._stored) != list(range(width)) or not len(self._exact):
            return None
        tab, line_end, nothing = _binary(["\t", "\n", ""])
        lines = _call("binary_join_element_wise", *arrays, tab)
        _, offsets, data = _call("binary_join_element_wise", lines, nothing, line_end).buffers()
        size = memoryview(offsets).cast("B")[: 4 * (len(lines) + 1)].cast("i")[-1]
        return data[:size].to_pybytes(), len(lines)

    def can_cut_rows(self, wanted: Sequence[int]) -> bool:
        return not self._has_patches()

    def cut_rows(self, wanted: Sequence[int], indexes: Sequence[int]) -> dict[Any, list[str]]:
        return {position: self._texts(position, indexes) if indexes else [] for position in wanted}

    def _has_patches(self) -> bool:
        return bool(self._exact.null_count < len(self._exact))

    def arrays(self) -> list[Any] | None:
        """Return each column as an array of its texts in valid UTF-8, if they can be had so."""
        keys = [column for column in self._stored.values() if isinstance(column, str)]
        if self._has_patches() or self.is_escaped or not "".join(keys).isprintable():
            return None
        return [
            pa.repeat(_binary([column])[0], len(self._exact))
            if isinstance(column, str)
            else _as_bytes(column, self._formats[position])
            for position, column in self._stored.items()
        ]


def _call(kernel: str, *arguments: Any, options: Any = None) -> Any:
    """Call a kernel without `pyarrow.compute`, which takes as long to import as a small task."""
    return kernels.call_function(kernel, list(arguments), options)


def _as_bytes(column: Any, format: ColumnFormat) -> Any:
    """Return an array of the bytes of a column's texts. Each distinct value is written once."""
    if column.type == pa.string() and not column.null_count:
        return column.view(pa.binary())
    encoded = _call("dictionary_encode", column, options=_ENCODE_NULLS)
    if format.type == "int":
        digits = _call("cast", encoded.dictionary, options=_TO_TEXT).view(pa.binary())
        texts = _call("coalesce", digits, _binary([format.missing])[0])
    else:
        texts = _binary(list(map(format.text, values_of(encoded.dictionary))))
    return _call("array_take", texts, encoded.indices)


def _binary(texts: Sequence[str]) -> Any:
    """Return an array of the bytes of texts. `pyarrow.array` would import pandas."""
    cells = list(map(encode, texts))
    offsets = array("i", accumulate(map(len, cells), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(cells))]
    return pa.Array.from_buffers(pa.binary(), len(cells), buffers)


def read(
    split: Split, wanted: Sequence[int], with_times: bool
) -> Iterator[tuple[Batch, list[str]]]:
    """Yield the split's batches, each with its records' seconds if they are asked for."""
    assert split.manifest is not None
    formats, levels = formats_of(split.manifest.part_options), key_positions(split.manifest)
    keys = split.part.keys if split.part else ()
    from_directories = {i: keys[level] if keys else "" for i, level in levels.items()}
    with _opened(split) as file:
        schema = file.schema_arrow
        if not schema.equals(schema_of(split.manifest)):
            raise MRError(
                f"{printable(split.label)} is not a part of its dataset: its columns or their types"
                " are not those that _schema.json lists"
            )
        *others, exact = schema.names
        positions = [i for i in range(len(formats)) if i not in levels]
        names = dict(zip(positions, others, strict=False))
        asked = [*(names[i] for i in wanted if i in names), exact]
        if with_times:
            asked.append(others[-1])
        places = list(map(schema.names.index, asked))
        first = 1
        for number, offset in enumerate(offsets_of(file.metadata)):
            if not split.start <= offset < (split.end or split.file.size):
                first += file.metadata.row_group(number).num_rows
                continue
            for rows in file.iter_batches(_ROWS_PER_BATCH, [number], places, use_threads=False):
                columns = {i: rows[names[i]] if i in names else from_directories[i] for i in wanted}
                seconds = _seconds(rows[others[-1]]) if with_times else []
                batch = _Rows(split.label, first, columns, formats, rows[exact])
                batch.is_escaped = bool(split.part and split.part.escaped)
                yield batch, seconds
                first += len(rows)


def _seconds(times: Any) -> list[str]:
    milliseconds = times.view(pa.int64()).to_pylist()
    return ["" if each is None else str(each // 1000) for each in milliseconds]


@contextlib.contextmanager
def _opened(split: Split) -> Iterator[Any]:
    """Open a part, and name it in any error.

    `pyarrow.parquet.ParquetFile` would first import the clients of three clouds.
    """
    with split.open_seekable() as stream:
        try:
            reader = ParquetReader()
            reader.open(stream, **READ_OPTIONS)
            yield reader
        except (pa.ArrowException, OSError) as error:
            raise MRError(f"{printable(split.label)} is damaged: {error}") from None


def _texts(column: Any, format: ColumnFormat) -> list[str]:
    """Return a column's texts. Each distinct value becomes a text once."""
    encoded = _call("dictionary_encode", column, options=_ENCODE_NULLS)
    values = values_of(encoded.dictionary)
    texts = values if format.type == "text" else list(map(format.text, values))
    indices = encoded.indices
    view = memoryview(indices.buffers()[1]).cast("B")[: 4 * len(indices)].cast("i")
    return list(map(texts.__getitem__, view))


def _patch(columns: dict[int, list[str]], exact: Any) -> None:
    """Put the cells that the column `EXACT` holds in their places."""
    for row, patch in enumerate(exact.to_pylist()):
        cells = patch.split(b"\t") if patch else []
        for position, cell in zip(map(int, cells[::2]), cells[1::2], strict=True):
            if position in columns:
                columns[position][row] = decode(cell)
