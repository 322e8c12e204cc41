"""Parts such as Parquet, whose batches may have `arrays()`: their columns, as bytes."""

from collections.abc import Iterator, Sequence

from mr_arrow.vectors import Columns
from mrcore.seams import Batch, Layout, Split, Task


def read(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task
) -> Iterator[Columns | Batch]:
    for split in splits:
        for batch in split.batches(layout, wanted, task):
            arrays = batch.arrays() if hasattr(batch, "arrays") else None
            yield arrays or batch
