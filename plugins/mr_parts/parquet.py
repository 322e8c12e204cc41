"""Parquet as an encoding of parts and as an export. pyarrow is loaded only once it is needed.

Other tools read parts with real types, and a job reads the same texts as from TSV.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, BinaryIO

from mr_parts import parquet_columns
from mrcore import Column, Exporter, Json, format_number
from mrcore.model import true_text, wire
from mrcore.seams import Batch, Layout, Manifest, PartFormat, Span, Split, Task

_TYPE_NAMES = {bool: "bool", int: "int", Decimal: "number", float: "float", Json: "json"}


class Parquet(PartFormat):
    """Typed columns, which DuckDB, pandas and Spark read as they lie."""

    name = "parquet"
    suffix = ".parquet"
    requires = ("pyarrow",)

    def prepare(self, manifest: Manifest, blocks: Iterable[bytes], timed: bool) -> dict[str, Any]:
        from mr_parts.parquet_writing import stats_of

        stats = stats_of(manifest, blocks)
        return parquet_columns.options_from(manifest, stats, timed) | {"stats": stats}

    def merge(self, manifest: Manifest, options: Sequence[Any]) -> dict[str, Any]:
        return parquet_columns.merged_options(manifest, options)

    def agrees(self, options: Any, merged: Any) -> bool:
        return parquet_columns.can_be_read_with(options, merged)

    def write(self, spans: Iterable[Span], manifest: Manifest, stream: BinaryIO) -> list[int]:
        from mr_parts.parquet_writing import write_part

        return write_part(spans, manifest, stream)

    def read(
        self, split: Split, layout: Layout, wanted: Sequence[int], task: Task
    ) -> Iterator[Batch]:
        from mr_parts.parquet_reading import read

        for batch, _ in read(split, wanted, with_times=False):
            yield batch
        task.advance(split.size)

    def read_with_times(
        self, split: Split, wanted: Sequence[int]
    ) -> Iterator[tuple[Batch, list[str]]]:
        """Yield batches with their column `time`, in seconds; or nothing if there is none."""
        from mr_parts.parquet_reading import read

        if split.manifest and (split.manifest.part_options or {}).get("time"):
            yield from read(split, wanted, with_times=True)


class ParquetExporter(Exporter):
    """A Parquet file with typed columns.

    Example: mr show logs --as parquet > logs.parquet
    """

    name = "parquet"
    typed = True

    def write_typed(
        self,
        names: Sequence[str],
        rows: Iterable[Sequence[str]],
        types: Mapping[str, str],
        stream: BinaryIO,
    ) -> None:
        marked = (list(map(true_text.mark, row)) for row in rows)
        self._write_blocks(names, wire.blocks_of(marked), types, stream)

    def _write_blocks(
        self,
        names: Sequence[str],
        blocks: Iterable[bytes],
        types: Mapping[str, str],
        stream: BinaryIO,
    ) -> None:
        """Do as `write_typed` for blocks of marked TSV lines."""
        from mr_parts.parquet_writing import write_file

        write_file(names, blocks, types, stream)

    def write(
        self, columns: Sequence[Column], rows: Iterable[Sequence[Any]], stream: BinaryIO
    ) -> None:
        """Write values that a program has typed itself. They are all held in memory."""
        types = {column.name: _TYPE_NAMES.get(column.type, "str") for column in columns}
        texts = [list(map(_text_of, row, columns)) for row in rows]
        self.write_typed([column.name for column in columns], texts, types, stream)


def _text_of(value: Any, column: Column) -> str:
    if value is None:
        return ""
    if column.type is Json:
        import json

        return json.dumps(value)
    return format_number(value) if isinstance(value, Decimal) else str(value)
