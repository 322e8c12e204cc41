"""The map task: read batches, and give each to the first strategy that can map it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress, islice, repeat
from typing import Any

from mrcore.errors import MRError
from mrcore.model import wire
from mrcore.model.components import batch_method
from mrcore.model.wire import Row, Write
from mrcore.streaming import codegen
from mrcore.streaming.batches import Batch, Columns, TsvBatch
from mrcore.streaming.codegen import copied_fields, schema_of
from mrcore.streaming.collector import (
    BadRecordReporter,
    Combiner,
    Direct,
    MapOutput,
    OutputCollector,
    rows_in,
)
from mrcore.streaming.emitting import Emitter, fatal_errors
from mrcore.streaming.plan import BoundMapper, Key, Step
from mrcore.streaming.reading import Readable
from mrcore.streaming.selection import Selector
from mrcore.streaming.shuffle import conversion_failure
from mrcore.streaming.tally import READ
from mrcore.streaming.task import Task


class FilteredBatch:
    """A batch on its way past the paths. Its records are selected when a path first asks."""

    def __init__(self, batch: Batch, selector: Selector, stage: int, most: int | None) -> None:
        self.batch, self._selector, self._stage, self._most = batch, selector, stage, most
        # A path that takes the batch without its `table` says how many records it had.
        self.records = 0
        self.blame = BadRecordReporter(batch, {}, selector.bound, stage, selector.task)

    @cached_property
    def table(self) -> Columns:
        selector = self._selector
        table, defects, self.records = selector.select(self.batch, self._most)
        self.blame = BadRecordReporter(
            self.batch, defects, selector.bound, self._stage, selector.task
        )
        return table


class MapStrategy:
    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        self.bound, self.collector, self.task = bound, collector, task
        self.schema = codegen.schema_of(bound.mapper, bound.fields)
        # What a mapper that need not be called would emit.
        copied = codegen.copied_fields(bound.mapper.process, self.schema, bound.emits)
        self.copied: list[Key] = [bound.keys[i] for i in copied or ()]

    def fits(self) -> bool:
        """Whether this path is of use for the mapper at all."""
        return True

    def take(self, offer: FilteredBatch) -> bool:
        """Map the whole batch, or else leave no trace and return False."""
        raise NotImplementedError

    def _copies_bytes(self) -> bool:
        """Whether each line gives just some of its own cells, with nothing to decide."""
        bound, plain = self.bound, not (self.collector.reshape or self.task.limit)
        stored = not bound.checks and all(isinstance(key, int) for key in bound.keys)
        return plain and stored and bound.wanted[-1] in self.copied


class CopyBlock(MapStrategy):
    """Pass a block on unsplit, if its lines are just what the mapper would emit."""

    def fits(self) -> bool:
        in_order = self.copied == list(range(len(self.copied)))
        return self._copies_bytes() and in_order and self.collector.sink.takes_blocks

    def take(self, offer: FilteredBatch) -> bool:
        batch = offer.batch
        if not isinstance(batch, TsvBatch) or not batch.has_width(len(self.copied)):
            return False
        offer.records = batch.lines
        self.collector.count(batch.lines)
        self.collector.sink.write(batch.block)
        return True


class CountCells(MapStrategy):
    """Combine the bytes of copied fields, so that only distinct ones are decoded."""

    def fits(self) -> bool:
        # The records of a later stage seldom repeat.
        combines = isinstance(self.collector.sink, Combiner) and self.collector.step.number == 1
        return self._copies_bytes() and combines and not self.bound.warns_if_wider

    def take(self, offer: FilteredBatch) -> bool:
        batch, sink = offer.batch, self.collector.sink
        positions: Any = self.copied
        cells = batch.cells(positions) if isinstance(batch, TsvBatch) else None
        if not cells or not isinstance(sink, Combiner) or not sink.try_write(cells, self._decoded):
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


class CopyColumns(MapStrategy):
    """Emit stored and derived fields for a mapper that only copies them."""

    def fits(self) -> bool:
        return bool(self.copied)

    def take(self, offer: FilteredBatch) -> bool:
        table = offer.table
        rows = list(zip(*(table.columns[key] for key in self.copied), strict=True))
        self.collector.deliver(rows, table.indexes, offer.blame)
        return True


class CallPerBatch(MapStrategy):
    """Call the method that the mapper has marked `@batched`."""

    def fits(self) -> bool:
        self.method = batch_method(self.bound.mapper, "process")
        self.emitter = Emitter(self.bound.mapper, self.bound.emits)
        return self.method is not None

    def take(self, offer: FilteredBatch) -> bool:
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
            if self.collector.try_write(rows):
                return True
        counters.clear()
        counters.update(before)
        return False


class CallPerRecord(MapStrategy):
    """Call `process` for each record, from a loop that is generated for the mapper's schema."""

    # Rows of mappers that emit many per record are passed on before their batch is done.
    most_pending = 10_000

    @cached_property
    def loop(self) -> Callable[..., None]:
        """Made only if it is used, since that takes long for thousands of fields."""
        bound, collector = self.bound, self.collector
        self.emitter = Emitter(bound.mapper, bound.emits)
        return codegen.map_loop(
            bound.mapper,
            self.schema,
            bound.emits,
            bare_keys=isinstance(collector.sink, Combiner) and not collector.reshape,
            failed=self._failed,
            several=self._several,
            crowded=lambda: self.pending > self.most_pending,
        )

    def take(self, offer: FilteredBatch) -> bool:
        self.offer, indexes = offer, offer.table.indexes
        self.columns: list[Sequence[Any]] = [offer.table.columns[key] for key in self.bound.keys]
        remaining = iter(self._inputs(offer.table))
        self.done = 0
        while self.done < len(indexes):
            self.outputs: list[MapOutput] = []
            self.pending = 0
            self.loop(remaining, self.outputs)
            self.collector.deliver(
                self.outputs, indexes[self.done :], offer.blame, self.pending > 0
            )
            self.done += len(self.outputs)
        return True

    def _inputs(self, table: Columns) -> Sequence[Any]:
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


_ENTRY_COST = 500


def takes_counted(step: Step) -> bool:
    """Whether `FoldCounted` can do the step's work."""
    bound, *others = step.mappers
    if others or not step.reduction or not step.reduction.combines or step.reduction.reducer.tagged:
        return False
    if bound.mapper.restarts_per_file:
        return False
    process, schema = bound.mapper.process, schema_of(bound.mapper, bound.fields)
    return hasattr(process, "pure") or bool(copied_fields(process, schema, bound.emits))


class CallPerDistinct(CallPerRecord):
    """Remember what a mapper marked `@pure` gave and counted, while that repays its memory."""

    def fits(self) -> bool:
        self._forget()
        self.repays = True
        return hasattr(self.bound.mapper.process, "pure")

    def _forget(self) -> None:
        self.known: dict[Any, MapOutput] = {}
        self.counted: dict[Any, Counter[str]] = {}
        self.size = self.served = self.nested = 0

    def take(self, offer: FilteredBatch) -> bool:
        if self.size > self.task.memory // 4:
            self.repays = self.served > 1.5 * len(self.known)
            self._forget()
        if not self.repays:
            return False
        inputs = self._inputs(offer.table)
        fresh = list(set(inputs).difference(self.known))
        texts = fresh if len(self.bound.keys) < 2 else map("".join, fresh)
        self.size += 2 * sum(map(len, texts)) + _ENTRY_COST * len(fresh)
        if not self._call(fresh):
            return False
        self.known.update(zip(fresh, self.outputs, strict=True))
        self.size += len(repr(self.outputs)) + _ENTRY_COST * self.pending
        self.served, self.nested = self.served + len(inputs), self.nested + self.pending
        self._count(inputs, repeat(1))
        outputs = list(map(self.known.__getitem__, inputs))
        self.collector.deliver(outputs, offer.table.indexes, offer.blame, self.nested > 0)
        return True

    def _call(self, inputs: Sequence[Any]) -> bool:
        """Fill `outputs` and `counted`. False if an input was bad, or they gave too many rows."""
        counters = self.task.tally.counters
        before = counters.copy()
        counters.clear()

        def watched() -> Iterator[Any]:
            for input in inputs:
                yield input
                if counters:
                    self.counted[input] = counters.copy()
                    counters.clear()

        self.outputs, self.pending, self.failed = [], 0, False
        self.most_pending = max(self.most_pending, 4 * len(inputs))
        self.loop(watched(), self.outputs)
        counters.clear()
        counters.update(before)
        return not self.failed and self.pending <= self.most_pending

    def _count(self, inputs: Sequence[Any], times: Any) -> None:
        for input, count in zip(inputs, times, strict=False) if self.counted else ():
            for name, amount in self.counted.get(input, {}).items():
                self.task.tally.counters[name] += amount * count

    def _failed(self, error: BaseException) -> None:
        self.failed = True


class FoldCounted(CallPerDistinct):
    """Map `Counted` records, and fold the rows straight away."""

    def fits(self) -> bool:
        return takes_counted(self.collector.step)

    def take(self, offer: FilteredBatch) -> bool:
        if not offer.batch.times:
            return False
        table, sink = offer.table, self.collector.sink
        assert isinstance(sink, Combiner)
        offer.blame.settle()
        times = list(map(offer.batch.times.__getitem__, table.indexes))
        columns: list[Sequence[str]] = [table.columns[key] for key in self.copied]
        if not self.copied:
            columns, times = self._mapped(self._inputs(table), times)
        if times:
            text = "\0".join(map("\0".join, columns))
            if wire.count_separators(text) or wire.decode(wire.encode(text)) != text:
                raise MRError("a value needs escaping")
            sink.shuffle.check_columns(columns)
            sink.fold(columns, times)
        return True

    def _mapped(self, inputs: Sequence[Any], times: list[int]) -> tuple[list[Any], list[int]]:
        self._forget()
        if not self._call(inputs):
            raise MRError("a record is bad")
        self._count(inputs, times)
        outputs: list[Any] = list(filter(None, self.outputs))
        times = list(compress(times, self.outputs))
        if set(map(type, outputs)) == {str}:
            return [outputs, ["1"] * len(outputs)], times
        nested = list(map(rows_in, outputs))
        times = [count for rows, count in zip(nested, times, strict=True) for _ in rows]
        return list(zip(*(row for rows in nested for row in rows), strict=True)), times


_ROWS_AT_ONCE = 2000

STRATEGIES = (
    FoldCounted,
    CopyBlock,
    CountCells,
    CopyColumns,
    CallPerBatch,
    CallPerDistinct,
    CallPerRecord,
)


def run_map(step: Step, splits: Iterable[Readable], write: Write, task: Task) -> None:
    """Write shuffle lines, or the output of a map-only stage."""
    for _ in map_lazily(step, splits, write, task):
        pass


def map_lazily(step: Step, splits: Iterable[Readable], write: Write, task: Task) -> Iterator[None]:
    """The same, with a pause after each batch."""
    combines = step.reduction is not None and step.reduction.combines
    sink = Combiner(step, write, task) if combines else Direct(step, write)
    mappings: dict[int, _Mapping] = {}
    for split in splits:
        if split.source not in mappings:
            bound = step.mappers[split.source]
            mappings[split.source] = _Mapping(bound, OutputCollector(step, bound, sink, task), task)
        yield from mappings[split.source].read(split)
    for mapping in mappings.values():
        mapping.end()
    sink.close()


class _Mapping:
    """One mapper at work."""

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        self.bound, self.collector, self.task = bound, collector, task
        task.lend_to(bound.mapper, bound.emits)
        self.selector = Selector(bound, task)
        self.paths = [path for kind in STRATEGIES if (path := kind(bound, collector, task)).fits()]
        self.begun = False
        self.file: str | None = None
        self.records = 0

    def read(self, split: Readable) -> Iterator[None]:
        limit, stage = self.task.limit, self.collector.step.number
        if self.records == limit:
            return
        for batch in split.batches(self.bound.layout, self.selector.wanted, self.task):
            if batch.is_blank():
                continue
            if batch.file != self.file:
                self._start_file(batch.file)
            if not self.begun:
                self.begun = True
                self._emit_from(self.bound.mapper.begin)
            offer = FilteredBatch(batch, self.selector, stage, limit and limit - self.records)
            next(path for path in self.paths if path.take(offer))
            offer.blame.settle()
            self.records += offer.records
            self.task.tally.counts[READ, stage] += offer.records
            yield
            if self.records == limit:
                return

    def _start_file(self, file: str) -> None:
        """Tell the mapper which file the next records are from."""
        if self.bound.mapper.restarts_per_file:
            self.end()
        self.file = uri = file
        if self.collector.step.number == 1 and "://" not in file:
            directory = self.task.config.get("mapreduce.job.working.dir", "file://")
            uri = "file://" + os.path.abspath(os.path.join(directory.removeprefix("file://"), file))
        # Hadoop names the file itself.
        key = "mapreduce.map.input.file"
        self.bound.mapper._mr_running().config[key] = self.task.config.get(key, uri)

    def end(self) -> None:
        if self.begun:
            self.begun = False
            self._emit_from(self.bound.mapper.end)

    def _emit_from(self, method: Callable[[], Any]) -> None:
        mapper = self.bound.mapper
        guard = partial(fatal_errors, mapper, f"in {method.__name__}()")
        with guard():
            emitted = iter(Emitter(mapper, self.bound.emits).rows(method()))
        while True:
            with guard():
                rows = list(islice(emitted, _ROWS_AT_ONCE))
            if not rows:
                return
            if not self.collector.try_write(rows):
                with guard():
                    rows = list(map(self.collector.checked, rows))
                self.collector.pass_on(rows)
