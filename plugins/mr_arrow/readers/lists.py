"""The readers that give their columns as lists, and so need no pyarrow."""

import io
from collections.abc import Iterator, Sequence

from mrcore.seams import Batch, Layout, Split, Task, TsvBatch


def read_parsed(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task
) -> Iterator[list[list[str]]]:
    """Read raw logs as any task does, through their importer."""
    for split in splits:
        for batch in split.batches(layout, wanted, task):
            columns = batch.cut(wanted)[0].columns
            yield [columns[position] for position in wanted]


def read_first_column(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task
) -> Iterator[list[list[bytes]] | Batch]:
    """Read the first field of TSV. Nothing beats cutting each line at its first TAB."""
    for text in (text for split in splits for text in split.texts(layout, task)):
        line = text.first
        for block in text.blocks:
            cells = [each.partition(b"\t")[0] for each in io.BytesIO(block)]
            # A line with no TAB keeps its LF.
            if b"\n" in b"".join(cells):
                yield TsvBatch(text.file, text.offset, line, block, layout)
            else:
                yield [cells]
            line += len(cells)
