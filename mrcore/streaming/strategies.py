"""The ways to map a batch. Each gives what `CallPerRecord` would, which is the reference.

A task offers each batch to the paths in `map_task.PATHS` that fit its mapper, until one takes it.
To add a way, write a `Path` and list it there.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from mrcore.model import wire
from mrcore.model.components import batch_method
from mrcore.model.wire import Row
from mrcore.streaming import loops
from mrcore.streaming.batches import Batch, Table, TsvBatch
from mrcore.streaming.emitting import Emitter
from mrcore.streaming.outlet import Blame, Outlet, Output
from mrcore.streaming.plan import BoundMapper, Key
from mrcore.streaming.selection import Selector
from mrcore.streaming.shuffle import conversion_failure
from mrcore.streaming.sinks import Combiner
from mrcore.streaming.task import Task


class Offer:
    """A batch on its way past the paths. Its records are selected when a path first asks."""

    def __init__(self, batch: Batch, selector: Selector, stage: int, most: int | None) -> None:
        self.batch, self._selector, self._stage, self._most = batch, selector, stage, most
        # A path that takes the batch without its `table` says how many records it had.
        self.records = 0
        self.blame = Blame(batch, {}, selector.bound, stage, selector.task)

    @cached_property
    def table(self) -> Table:
        selector = self._selector
        table, defects, self.records = selector.select(self.batch, self._most)
        self.blame = Blame(self.batch, defects, selector.bound, self._stage, selector.task)
        return table


class Path:
    def __init__(self, bound: BoundMapper, outlet: Outlet, task: Task) -> None:
        self.bound, self.outlet, self.task = bound, outlet, task
        self.schema = loops.schema_of(bound.mapper, bound.fields)
        # What a mapper that need not be called would emit.
        copied = loops.copied_fields(bound.mapper.process, self.schema, bound.emits)
        self.copied: list[Key] = [bound.keys[i] for i in copied or ()]

    def fits(self) -> bool:
        """Whether this path is of use for the mapper at all."""
        return True

    def take(self, offer: Offer) -> bool:
        """Map the whole batch, or else leave no trace and return False."""
        raise NotImplementedError

    def _copies_bytes(self) -> bool:
        """Whether each line gives just some of its own cells, with nothing to decide."""
        bound, plain = self.bound, not (self.outlet.reshape or self.task.limit)
        stored = not bound.checks and all(isinstance(key, int) for key in bound.keys)
        return plain and stored and bound.wanted[-1] in self.copied


class CopyBlock(Path):
    """Pass a block on unsplit, if its lines are just what the mapper would emit."""

    def fits(self) -> bool:
        in_order = self.copied == list(range(len(self.copied)))
        return self._copies_bytes() and in_order and self.outlet.sink.takes_blocks

    def take(self, offer: Offer) -> bool:
        batch = offer.batch
        if not isinstance(batch, TsvBatch) or not batch.has_width(len(self.copied)):
            return False
        offer.records = batch.lines
        self.outlet.count(batch.lines)
        self.outlet.sink.write(batch.block)
        return True


class CountCells(Path):
    """Combine the bytes of copied fields, so that only distinct ones are decoded."""

    def fits(self) -> bool:
        # The records of a later stage seldom repeat.
        combines = isinstance(self.outlet.sink, Combiner) and self.outlet.step.number == 1
        return self._copies_bytes() and combines and not self.bound.warns_if_wider

    def take(self, offer: Offer) -> bool:
        batch, sink = offer.batch, self.outlet.sink
        positions: Any = self.copied
        cells = batch.cells(positions) if isinstance(batch, TsvBatch) else None
        if not cells or not isinstance(sink, Combiner) or not sink.offer(cells, self._decoded):
            return False
        offer.records = len(cells)
        return True

    def _decoded(self, cells: bytes | tuple[bytes, ...]) -> Row:
        if isinstance(cells, tuple):
            return tuple([wire.decode(cell).removesuffix("\n") for cell in cells])
        if cells == b"\n" and self.copied == [0]:
            # The inputs share one count, but differ in whether this is a record.
            raise ValueError("a blank line")
        return (wire.decode(cells).removesuffix("\n"),)


class CopyColumns(Path):
    """Emit stored and derived fields for a mapper that only copies them."""

    def fits(self) -> bool:
        return bool(self.copied)

    def take(self, offer: Offer) -> bool:
        table = offer.table
        rows = list(zip(*(table.columns[key] for key in self.copied), strict=True))
        self.outlet.deliver(rows, table.indexes, offer.blame)
        return True


class CallPerBatch(Path):
    """Call the method that the mapper has marked `@batched`."""

    def fits(self) -> bool:
        self.method = batch_method(self.bound.mapper, "process")
        self.emitter = Emitter(self.bound.mapper, self.bound.emits)
        return self.method is not None

    def take(self, offer: Offer) -> bool:
        assert self.method is not None
        keys = zip(self.bound.fields, self.bound.keys, strict=True)
        columns = {field: offer.table.columns[key][:] for field, key in keys}
        counters = self.task.tally.counters
        before = counters.copy()
        try:
            rows = list(self.emitter.rows(self.method(columns))) if offer.table.indexes else []
        except MemoryError:
            raise
        except Exception:
            pass
        else:
            if self.outlet.offer(rows):
                return True
        counters.clear()
        counters.update(before)
        return False


class CallPerRecord(Path):
    """Call `process` for each record, from a loop that is generated for the mapper's schema."""

    # Rows of mappers that emit many per record are passed on before their batch is done.
    most_pending = 10_000

    @cached_property
    def loop(self) -> Callable[..., None]:
        """Made only if it is used, since that takes long for thousands of fields."""
        bound, outlet = self.bound, self.outlet
        self.emitter = Emitter(bound.mapper, bound.emits)
        return loops.map_loop(
            bound.mapper,
            self.schema,
            bound.emits,
            bare_keys=isinstance(outlet.sink, Combiner) and not outlet.reshape,
            failed=self._failed,
            several=self._several,
            crowded=lambda: self.pending > self.most_pending,
        )

    def take(self, offer: Offer) -> bool:
        self.offer, indexes = offer, offer.table.indexes
        self.columns: list[Sequence[Any]] = [offer.table.columns[key] for key in self.bound.keys]
        remaining = iter(self._inputs(offer.table))
        self.done = 0
        while self.done < len(indexes):
            self.outputs: list[Output] = []
            self.pending = 0
            self.loop(remaining, self.outputs)
            self.outlet.deliver(self.outputs, indexes[self.done :], offer.blame, self.pending > 0)
            self.done += len(self.outputs)
        return True

    def _inputs(self, table: Table) -> Sequence[Any]:
        """What the loop takes for each record."""
        columns = [table.columns[key] for key in self.bound.keys] or [[""] * len(table.indexes)]
        return list(zip(*columns, strict=True)) if columns[1:] else columns[0]

    def _several(self, result: object) -> list[Row]:
        rows = list(self.emitter.rows(result))
        self.pending += len(rows) + 1
        return rows

    def _failed(self, error: BaseException) -> None:
        """Find out why a record raised: the loop spends nothing on knowing that."""
        row = self.done + len(self.outputs)
        reason = conversion_failure(self.schema, [column[row] for column in self.columns])
        self.offer.blame.reject(self.offer.table.indexes[row], error, reason)
