"""Parquet parts, which other tools read with real types and a job with the same texts as TSV.

`Manifest.part_options` has a `Spelling` for each column, which turns its values back into text.
A cell for which that would fail is also kept, as its bytes, in the column `_mr_exact`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple

from mrcore.seams import Batch, Layout, Manifest, PartFormat, Span, Split, Task

# Of a row: for each such cell, its column's position, a TAB and its bytes; joined by TABs.
EXACT = "_mr_exact"


class Spelling(NamedTuple):
    # "text", "int" or "float".
    type: str = "text"
    # The text of a null.
    missing: str = ""
    # Of a float: its number of decimals, or None for as few as tell it from others.
    decimals: int | None = None

    def text(self, value: Any) -> str:
        if value is None:
            return self.missing
        if self.type != "float":
            return str(value)
        return (
            repr(value).removesuffix(".0")
            if self.decimals is None
            else f"{value:.{self.decimals}f}"
        )


def spellings_of(manifest: Manifest) -> list[Spelling]:
    return [Spelling(*each) for each in (manifest.part_options or {})["columns"]]


def key_positions(manifest: Manifest) -> dict[int, int]:
    """Return the columns that only the directories' names hold, each with its level."""
    fields = [level["field"] for level in manifest.partition_levels]
    return {i: fields.index(name) for i, name in enumerate(manifest.columns) if name in fields}


class Parquet(PartFormat):
    """Typed columns, which DuckDB, pandas and Spark read as they lie."""

    name = "parquet"
    suffix = ".parquet"

    def prepare(self, manifest: Manifest, blocks: Iterable[bytes], timed: bool) -> dict[str, Any]:
        from mr_parts.parquet_writing import options_for

        return options_for(manifest, blocks, timed)

    def write(self, spans: Iterable[Span], manifest: Manifest, stream: BinaryIO) -> list[int]:
        from mr_parts.parquet_writing import write

        return write(spans, manifest, stream)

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


def offsets_of(metadata: Any) -> list[int]:
    """Where each row group starts; the first, at the start of the file."""
    firsts = (metadata.row_group(n).column(0) for n in range(1, metadata.num_row_groups))
    later = [column.dictionary_page_offset or column.data_page_offset for column in firsts]
    return [0, *later][: metadata.num_row_groups]
