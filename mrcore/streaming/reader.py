"""Read records outside a job: to sample an input, to check a dataset, or to hand rows to Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from mrcore.model import wire
from mrcore.streaming.batches import Batch
from mrcore.streaming.map_task import map_lazily
from mrcore.streaming.parsing import Parser, Text
from mrcore.streaming.plan import BoundMapper, Layout, Step
from mrcore.streaming.reading import Readable
from mrcore.streaming.selection import Selector
from mrcore.streaming.task import Task


class RecordReader:
    """Reads records in this process, with the code that a map task uses.

    Rejected lines are not written anywhere: `tally` counts them, and keeps the first few. `task`
    is for the methods of plugins that take one, such as `PartFormat.read`.
    """

    def __init__(
        self,
        side_files: Mapping[str, str] = {},
        *,
        max_bad: int | None = None,
        memory: int = 64 << 20,
        limit: int | None = None,
    ) -> None:
        self.task = Task(side_files, max_bad, memory, lambda rejected: None, limit)
        self.tally = self.task.tally

    def batches(
        self, split: Readable, layout: Layout, wanted: Sequence[int] | None = None
    ) -> Iterator[Batch]:
        """Yield a split's records in batches that have the `wanted` columns, or all of them."""
        if wanted is None:
            wanted = range(len(layout.columns))
        return split.batches(layout, wanted, self.task)

    def parser(self, text: Text, layout: Layout, source: int = 0) -> Parser:
        """Return a parser for raw lines that the caller has already opened."""
        return Parser(text, layout, source, self.task)

    def selector(self, bound: BoundMapper) -> Selector:
        """Return what computes a mapper's stored and derived fields from a batch."""
        return Selector(bound, self.task)

    def map(self, step: Step, splits: Iterable[Readable]) -> Iterator[list[list[str]]]:
        """Run a map-only step lazily, and yield the rows that come of each batch."""
        for block in self.map_blocks(step, splits):
            yield [line.split("\t") for line in wire.split_lines(block)]

    def map_blocks(self, step: Step, splits: Iterable[Readable]) -> Iterator[bytes]:
        """Do as `map`, and yield the rows as lines."""
        blocks: list[bytes] = []
        for _ in map_lazily(step, splits, blocks.append, self.task):
            yield b"".join(blocks)
            blocks.clear()
        yield b"".join(blocks)
