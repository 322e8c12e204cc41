"""Read the wanted columns of a Parquet part as the texts that were written."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from mr_parts.parquet import Spelling, key_positions, offsets_of, spellings_of
from mrcore import MRError, decode, printable
from mrcore.seams import Batch, Split

_ROWS_PER_BATCH = 8192


class _Rows(Batch):
    """Rows whose texts are made only if they are asked for."""

    def __init__(
        self, file: str, first: int, stored: dict[int, Any], spellings: list[Spelling], exact: Any
    ) -> None:
        """A column is an array, or the one text of a partition."""
        self.file, self.first = file, first
        self._stored, self._spellings, self._exact = stored, spellings, exact

    @cached_property
    def _columns(self) -> dict[int, list[str]]:  # type: ignore[override]
        columns = {
            position: [column] * len(self._exact)
            if isinstance(column, str)
            else _texts(column, self._spellings[position])
            for position, column in self._stored.items()
        }
        _patch(columns, self._exact)
        return columns

    def arrays(self) -> list[tuple[Any, Callable[[Any], str]]] | None:
        """For a shortcut: each column with what spells its values, if that gives the texts."""
        patched = self._exact.null_count < len(self._exact)
        if patched or any(isinstance(column, str) for column in self._stored.values()):
            return None
        return [(column, self._spellings[i].text) for i, column in self._stored.items()]


def read(
    split: Split, wanted: Sequence[int], with_times: bool
) -> Iterator[tuple[Batch, list[str]]]:
    """Yield the split's batches, each with its records' seconds if they are asked for."""
    assert split.manifest is not None
    spellings, levels = spellings_of(split.manifest), key_positions(split.manifest)
    keys = split.part.keys if split.part else ()
    from_directories = {i: keys[level] if keys else "" for i, level in levels.items()}
    with _opened(split) as file:
        *others, exact = file.schema_arrow.names
        positions = [i for i in range(len(spellings)) if i not in levels]
        names = dict(zip(positions, others, strict=False))
        asked = [*(names[i] for i in wanted if i in names), exact]
        if with_times:
            asked.append(others[-1])
        first = 1
        for number, offset in enumerate(offsets_of(file.metadata)):
            if not split.start <= offset < (split.end or split.file.size):
                first += file.metadata.row_group(number).num_rows
                continue
            for rows in file.iter_batches(_ROWS_PER_BATCH, [number], asked, use_threads=False):
                columns = {i: rows[names[i]] if i in names else from_directories[i] for i in wanted}
                seconds = _seconds(rows[others[-1]]) if with_times else []
                yield _Rows(split.label, first, columns, spellings, rows[exact]), seconds
                first += len(rows)


def _seconds(times: Any) -> list[str]:
    milliseconds = times.view(pa.int64()).to_pylist()
    return ["" if each is None else str(each // 1000) for each in milliseconds]


@contextlib.contextmanager
def _opened(split: Split) -> Iterator[Any]:
    with contextlib.ExitStack() as stack:
        stream: Any = stack.enter_context(split.store.open(split.file))
        if not stream.seekable():
            shutil.copyfileobj(stream, stream := stack.enter_context(tempfile.TemporaryFile()))
        try:
            yield pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True)
        except (pa.ArrowException, OSError) as error:
            raise MRError(f"{printable(split.label)} is damaged: {error}") from None


def _texts(column: Any, spelling: Spelling) -> list[str]:
    """Each distinct value becomes a text once."""
    encoded = column.dictionary_encode(null_encoding="encode")
    values = encoded.dictionary.to_pylist()
    texts = values if spelling.type == "text" else list(map(spelling.text, values))
    indices = encoded.indices
    view = memoryview(indices.buffers()[1]).cast("B")[: 4 * len(indices)].cast("i")
    return list(map(texts.__getitem__, view))


def _patch(columns: dict[int, list[str]], exact: Any) -> None:
    for row, patch in enumerate(exact.to_pylist()) if exact.null_count < len(exact) else ():
        cells = patch.split(b"\t") if patch else []
        for position, cell in zip(map(int, cells[::2]), cells[1::2], strict=True):
            if position in columns:
                columns[position][row] = decode(cell)
