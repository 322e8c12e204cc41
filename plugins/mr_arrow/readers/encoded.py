"""Parts such as Parquet, whose batches may have `arrays()`: columns, each with its formatter."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mr_arrow.vectors import Array, Columns, call, column_of, kernels, pa, take
from mrcore import encode
from mrcore.seams import Batch, Layout, Split, Task


def read(
    splits: Sequence[Split], layout: Layout, wanted: Sequence[int], task: Task, threads: int
) -> Iterator[Columns | Batch]:
    for split in splits:
        for batch in split.batches(layout, wanted, task):
            arrays = batch.arrays() if hasattr(batch, "arrays") else None
            yield [_texts(*each) for each in arrays] if arrays else batch


def _texts(values: Array, write: Callable[[Any], str]) -> Array:
    """Return a column as the bytes of its texts, writing each distinct value once."""
    if values.type == pa.string() and not values.null_count:
        return values.view(pa.binary())
    encoded = call("dictionary_encode", values, options=kernels.DictionaryEncodeOptions("encode"))
    texts = [encode(write(value)) for value in encoded.dictionary.to_pylist()]
    return take(column_of(texts), encoded.indices)
