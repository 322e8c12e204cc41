"""The map task: read each split in batches, and give each batch to the first strategy that can.

`CallPerRecord` is the reference: it calls the mapper's `process` for each record. Every other
strategy is a fast path that gives the same output, counters and rejects. To add one, subclass
`MapStrategy` and list it in `STRATEGIES`. Give it a job in tests/fast_paths/test_strategies.py.

A batch's fields and filters are in selection.py, and its rows go on to collector.py.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress, islice, repeat
from typing import Any, cast

from mrcore.errors import MRError
from mrcore.model import true_text, wire
from mrcore.model.components import batch_method, is_pure
from mrcore.model.wire import Row, Write
from mrcore.streaming import codegen
from mrcore.streaming.batches import Columns, Encoded, TsvBatch
from mrcore.streaming.collector import Combiner, MapOutput, OutputCollector, RowWriter, rows_in
from mrcore.streaming.emitting import Emitter, fatal_errors
from mrcore.streaming.plan import POSITION, BoundMapper, Key, Step, keys_used
from mrcore.streaming.reading import Readable
from mrcore.streaming.selection import FilteredBatch, Selector
from mrcore.streaming.shuffle import conversion_failure
from mrcore.streaming.tally import KEPT, READ
from mrcore.streaming.task import Task

# Of the rows that `begin` or `end` emits.
_ROWS_AT_ONCE = 2000
# The rows of a mapper that emits many for each record are written before their batch is done.
_MOST_PENDING_ROWS = 10_000
# The bytes that a cached input or row takes, apart from its text.
_ENTRY_COST = 500


def run_map(step: Step, splits: Iterable[Readable], write: Write, task: Task) -> None:
    """Run a map task. It writes the lines of the shuffle, or the output of a map-only stage."""
    for _ in map_lazily(step, splits, write, task):
        pass


def map_lazily(step: Step, splits: Iterable[Readable], write: Write, task: Task) -> Iterator[None]:
    """Run a map task as a generator, which pauses after each batch."""
    combines = step.reduction is not None and step.reduction.combines
    sink = Combiner(step, write, task) if combines else RowWriter(step, write, task)
    runners: dict[int, _MapRunner] = {}
    for split in splits:
        if split.source not in runners:
            bound = step.mappers[split.source]
            collector = OutputCollector(step, bound, sink, task)
            runners[split.source] = _MapRunner(bound, collector, task)
        yield from runners[split.source].run(split)
    for runner in runners.values():
        runner.close()
    sink.close()


class _MapRunner:
    """Runs one mapper over the splits of its source: `begin`, each batch, and `end`."""

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        self._context = task.attach(bound.mapper, bound.emits)
        self._bound = bound
        self._collector = collector
        self._task = task
        self._selector = Selector(bound, task)
        strategies = (kind(bound, collector, task) for kind in STRATEGIES)
        self._strategies = [strategy for strategy in strategies if strategy.applies()]
        self._begun = False
        self._file: str | None = None
        self._records = 0
        self._needs_position = POSITION in keys_used(bound)

    def run(self, split: Readable) -> Iterator[None]:
        """Map a split, or as much of it as --limit leaves, and pause after each batch."""
        limit, stage = self._task.limit, self._collector.step.number
        if self._records == limit:
            return
        batches = split.batches(self._bound.layout, self._selector.wanted, self._task)
        for number, batch in enumerate(batches):
            if batch.is_blank():
                continue
            if self._needs_position:
                start = getattr(split, "start", batch.offset)
                batch.position = f"{split.rank:08x}{start:012x}{number:08x}"
            if batch.file != self._file:
                self._start_file(batch.file)
            if not self._begun:
                self._begun = True
                self._emit_from(self._bound.mapper.begin)
            remaining = None if limit is None else limit - self._records
            filtered = FilteredBatch(batch, self._selector, stage, remaining)
            for strategy in self._strategies:
                if strategy.try_map(filtered):
                    break
            filtered.bad_records.flush()
            self._records += filtered.records
            self._task.tally.counts[READ, stage] += filtered.records
            if stage == 1 and filtered.has_selected_records:
                self._task.tally.counts[KEPT, self._bound.input] = 1
                if self._bound.reports_files:
                    self._task.tally.findings[KEPT, split.rank] = True
            yield
            if self._records == limit:
                return

    def close(self) -> None:
        if self._begun:
            self._begun = False
            self._emit_from(self._bound.mapper.end)

    def _start_file(self, file: str) -> None:
        """Tell the mapper which file the next records are from."""
        if self._bound.mapper.restarts_per_file:
            self.close()
        self._file = file
        uri, config = file, self._task.config
        if self._collector.step.number == 1 and "://" not in file:
            directory = config.get("mapreduce.job.working.dir", "file://")
            uri = "file://" + os.path.abspath(os.path.join(directory.removeprefix("file://"), file))
        # Hadoop names the file itself.
        key = "mapreduce.map.input.file"
        self._context.config[key] = config.get(key, uri)

    def _emit_from(self, method: Callable[[], Any]) -> None:
        """Write what `begin` or `end` emits. With no record to reject, any error is fatal."""
        guard = partial(fatal_errors, self._bound.mapper, f"in {method.__name__}()")
        with guard():
            emitted = iter(Emitter(self._bound, self._task.tally).rows(method()))
        while True:
            with guard():
                rows = list(islice(emitted, _ROWS_AT_ONCE))
            if not rows:
                return
            if not self._collector.try_write(rows):
                with guard():
                    rows = [self._collector.prepare(row) for row in rows]
                self._collector.write(rows)


class MapStrategy:
    """One way to turn a batch into a mapper's output."""

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        self.bound = bound
        self.collector = collector
        self.task = task
        # The columns that make up the output, if the mapper only copies and need not be called.
        self.copied: list[Key] = [bound.keys[i] for i in codegen.copied_fields(bound) or ()]

    def applies(self) -> bool:
        """Return whether this strategy is of use for the mapper at all. It is asked once."""
        return True

    def try_map(self, filtered: FilteredBatch) -> bool:
        """Map the whole batch and return True, or else write nothing and return False."""
        raise NotImplementedError

    def _only_copies_cells(self) -> bool:
        """Return whether each line gives just some of its own cells, with nothing to decide."""
        bound = self.bound
        if bound.checks or self.collector.reshape or self.task.limit:
            return False
        # Copying the last column that is wanted also shows that no line is too short.
        return all(isinstance(key, int) for key in bound.keys) and bound.wanted[-1] in self.copied


class CallPerRecord(MapStrategy):
    """Calls `process` for each record. It takes any batch."""

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        super().__init__(bound, collector, task)
        self._loop = _ProcessLoop(bound, collector, task)

    def try_map(self, filtered: FilteredBatch) -> bool:
        selected, bound = filtered.selected, self.bound
        inputs = iter(_inputs_of(bound, selected))
        done = 0

        def reject(position: int, error: BaseException) -> None:
            # The loop does not keep track of whether a converter or the mapper raised.
            row = done + position
            texts = [selected.columns[key][row] for key in bound.keys]
            reason = conversion_failure(self._loop.schema, texts, bound.layout)
            filtered.bad_records.reject(selected.indexes[row], error, reason)

        while done < len(selected.indexes):
            outputs = self._loop.run(inputs, reject, _MOST_PENDING_ROWS)
            has_lists = self._loop.pending > 0
            self.collector.collect(
                outputs, selected.indexes[done:], filtered.bad_records, has_lists
            )
            done += len(outputs)
        return True


class CopyBlock(MapStrategy):
    """Passes a block on unsplit, if its lines are just what the mapper would emit."""

    def applies(self) -> bool:
        in_order = self.copied == list(range(len(self.copied)))
        return self._only_copies_cells() and in_order and self.collector.sink.takes_blocks

    def try_map(self, filtered: FilteredBatch) -> bool:
        lines = filtered.batch.as_lines(len(self.copied))
        if lines is None:
            return False
        block, records = lines
        escaper = self.collector.sink.escaper
        if escaper and escaper.positions and true_text.has_marks(block):
            return False
        filtered.records = records
        self.collector.write_block(block, records)
        return True


class CountCells(MapStrategy):
    """Gives the combiner the bytes of copied fields, so that only distinct ones are decoded."""

    def applies(self) -> bool:
        # The records of a later stage seldom repeat.
        combines = isinstance(self.collector.sink, Combiner) and self.collector.step.number == 1
        return self._only_copies_cells() and combines and not self.bound.warns_if_wider

    def try_map(self, filtered: FilteredBatch) -> bool:
        batch, sink = filtered.batch, self.collector.sink
        assert isinstance(sink, Combiner)
        if not isinstance(batch, TsvBatch):
            return False
        cells = batch.cells(cast(list[int], self.copied))
        if not cells or not sink.try_write(cells, self._decode):
            return False
        filtered.records = len(cells)
        return True

    def _decode(self, cells: bytes | tuple[bytes, ...]) -> Row:
        if isinstance(cells, tuple):
            return tuple([wire.decode(cell).removesuffix("\n") for cell in cells])
        if cells == b"\n" and self.copied == [0]:
            # All inputs share the combiner's counts, but they differ in whether this is a record.
            raise ValueError("a blank line")
        return (wire.decode(cells).removesuffix("\n"),)


class CopyColumns(MapStrategy):
    """Emits stored and derived fields for a mapper that only copies them."""

    def applies(self) -> bool:
        return bool(self.copied)

    def try_map(self, filtered: FilteredBatch) -> bool:
        selected = filtered.selected
        columns = [selected.columns[key] for key in self.copied]
        sink = self.collector.sink
        # The records of a later stage seldom repeat.
        seldom_repeat = POSITION in self.copied or self.collector.step.number > 1
        is_unique = seldom_repeat and not self.collector.reshape
        if is_unique and isinstance(sink, Combiner) and sink.try_write_unique(columns):
            return True
        rows = list(zip(*columns, strict=True))
        self.collector.collect(rows, selected.indexes, filtered.bad_records)
        return True


class CallPerBatch(MapStrategy):
    """Calls the method that the mapper has marked `@batched`, once for each batch.

    If the method raises, the batch is left to `process`. If it returns, the mapper has seen these
    records and may have changed its state, so its rows stand whatever they hold.
    """

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        super().__init__(bound, collector, task)
        self._method = batch_method(bound.mapper, "process")
        self._emitter = Emitter(bound, task.tally)

    def applies(self) -> bool:
        return self._method is not None

    def try_map(self, filtered: FilteredBatch) -> bool:
        assert self._method is not None
        selected = filtered.selected
        if not selected.indexes:
            return True
        # Copies, since the method may change them and then raise.
        columns = {
            field: list(selected.columns[key])
            for field, key in zip(self.bound.fields, self.bound.keys, strict=True)
        }
        counters = self.task.tally.counters
        before = counters.copy()
        try:
            outputs = self._emitter.rows_or_errors(self._method(columns))
        except MemoryError:
            raise
        except Exception:
            _restore(counters, before)
            return False
        has_errors = self._emitter.types and any(isinstance(o, Exception) for o in outputs)
        if has_errors or not self.collector.try_write(list(filter(None, outputs))):
            self._write_one_by_one(outputs, filtered)
        return True

    def _write_one_by_one(
        self, outputs: list[Row | ValueError | None], filtered: FilteredBatch
    ) -> None:
        """Write the good rows, and reject a record for each bad one."""
        indexes = filtered.selected.indexes
        prepared = []
        for position, output in enumerate(outputs):
            try:
                if isinstance(output, ValueError):
                    raise output
                if output:
                    prepared.append(self.collector.prepare(output))
            except (MRError, ValueError) as error:
                if len(outputs) == len(indexes):
                    filtered.bad_records.reject(indexes[position], ValueError(), str(error))
                else:
                    reason = f"{error} (from the batch of records that starts here)"
                    filtered.bad_records.reject(indexes[0], ValueError(), reason)
        self.collector.write(prepared)


class CallPerDistinct(MapStrategy):
    """Calls a mapper marked `@pure` once for each distinct input, and caches what it gave.

    It gives up for good if the cache fills while few inputs repeat.
    """

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        super().__init__(bound, collector, task)
        self._calls = _PureCalls(bound, collector, task)
        self._cache: dict[Any, MapOutput] = {}
        # An estimate, in bytes.
        self._size = 0
        self._lookups = 0
        self._has_lists = False
        self._is_worthwhile = True

    def applies(self) -> bool:
        return is_pure(self.bound.mapper.process)

    def try_map(self, filtered: FilteredBatch) -> bool:
        if self._size > self.task.memory // 4:
            self._is_worthwhile = self._lookups > 1.5 * len(self._cache)
            self._clear()
        if not self._is_worthwhile:
            return False
        inputs = _inputs_of(self.bound, filtered.selected)
        if not self._compute(list(set(inputs).difference(self._cache))):
            return False
        self._lookups += len(inputs)
        self._calls.add_counters(inputs, repeat(1))
        outputs = list(map(self._cache.__getitem__, inputs))
        indexes = filtered.selected.indexes
        self.collector.collect(outputs, indexes, filtered.bad_records, self._has_lists)
        return True

    def _compute(self, unseen: list[Any]) -> bool:
        """Put the outputs of these inputs in the cache, or return False if that cannot be done."""
        texts = unseen if len(self.bound.keys) < 2 else map("".join, unseen)
        self._size += 2 * sum(map(len, texts)) + _ENTRY_COST * len(unseen)
        outputs = self._calls.run(unseen)
        if outputs is None:
            return False
        self._cache.update(zip(unseen, outputs, strict=True))
        pending = self._calls.loop.pending
        self._size += len(repr(outputs)) + _ENTRY_COST * pending
        self._has_lists = self._has_lists or pending > 0
        return True

    def _clear(self) -> None:
        self._cache.clear()
        self._calls.counters.clear()
        self._size = 0
        self._lookups = 0
        self._has_lists = False


def takes_counted(step: Step) -> bool:
    """Return whether a step can take `Counted` batches, which `FoldCounted` maps."""
    if step.reduction is None or not step.reduction.combines or step.reduction.reducer.tagged:
        return False
    for bound in step.mappers:
        is_padded = len(bound.emits) < len(step.mapped)
        if is_padded or bound.mapper.restarts_per_file or POSITION in keys_used(bound):
            return False
        if not (is_pure(bound.mapper.process) or codegen.copied_fields(bound)):
            return False
    return True


class FoldCounted(MapStrategy):
    """Maps a `Counted` or `Encoded` batch, and has the combiner fold its rows straight away.

    It raises at anything unusual, and the engine then runs the task again without its `Shortcut`.
    """

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        super().__init__(bound, collector, task)
        self._calls = _PureCalls(bound, collector, task)

    def applies(self) -> bool:
        return takes_counted(self.collector.step)

    def try_map(self, filtered: FilteredBatch) -> bool:
        if not filtered.batch.times:
            return False
        sink = self.collector.sink
        assert isinstance(sink, Combiner)
        if isinstance(filtered.batch, Encoded):
            self._fold_encoded(filtered, filtered.batch, sink)
            return True
        selected = filtered.selected
        filtered.bad_records.flush()
        times = list(map(filtered.batch.times.__getitem__, selected.indexes))
        columns: list[Sequence[str]]
        if self.copied:
            columns = [selected.columns[key] for key in self.copied]
        else:
            columns, times = self._map(_inputs_of(self.bound, selected), times)
        if times:
            sink.prepare_columns(columns)
            sink.fold(columns, times)
        return True

    def _fold_encoded(self, filtered: FilteredBatch, batch: Encoded, sink: Combiner) -> None:
        (filtered.records,) = batch.times
        # All that is asked of the selection later is whether any record met the conditions.
        filtered.selected = Columns({}, [0] if batch.texts else [])
        if batch.texts:
            sink.prepare_columns(batch.texts)
            for keys, groups in batch.groups(sink.projections):
                sink.fold_groups(keys, groups)

    def _map(self, inputs: Sequence[Any], times: list[int]) -> tuple[list[Any], list[int]]:
        """Return the mapper's output as columns, and how many times each row counts."""
        self._calls.counters.clear()
        all_outputs = self._calls.run(inputs)
        if all_outputs is None:
            raise MRError("a record is bad")
        self._calls.add_counters(inputs, times)
        outputs: list[Any] = list(filter(None, all_outputs))
        times = list(compress(times, all_outputs))
        if set(map(type, outputs)) == {str}:
            return [outputs, ["1"] * len(outputs)], times
        nested = list(map(rows_in, outputs))
        times = [count for rows, count in zip(nested, times, strict=True) for _ in rows]
        return list(zip(*(row for rows in nested for row in rows), strict=True)), times


# From the quickest to the reference.
STRATEGIES = (
    FoldCounted,
    CopyBlock,
    CountCells,
    CopyColumns,
    CallPerBatch,
    CallPerDistinct,
    CallPerRecord,
)


def _inputs_of(bound: BoundMapper, selected: Columns) -> Sequence[Any]:
    """Return each record as `_ProcessLoop` takes it: a tuple of texts, or a lone field's text."""
    columns = [selected.columns[key] for key in bound.keys]
    if len(columns) > 1:
        return list(zip(*columns, strict=True))
    return columns[0] if columns else [""] * len(selected.indexes)


class _ProcessLoop:
    """Calls a mapper's `process`, from a loop that is generated for its schema."""

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        self.schema = codegen.schema_of(bound.mapper, bound.fields)
        # In the latest run, the number of outputs that are lists, plus that of their rows.
        self.pending = 0
        self._bound = bound
        self._emitter = Emitter(bound, task.tally)
        self._bare_keys = isinstance(collector.sink, Combiner) and not collector.reshape

    @cached_property
    def _generated(self) -> Callable[..., None]:
        """The loop, made only if it is used, since that takes long for thousands of fields."""
        return codegen.map_loop(self._bound, self._emitter, bare_keys=self._bare_keys)

    def run(
        self,
        inputs: Iterable[Any],
        on_error: Callable[[int, BaseException], None],
        most_pending: int,
    ) -> list[MapOutput]:
        """Return one output for each input, stopping early once `pending` passes the limit.

        `on_error` gets the position of an input that raised, and the exception.
        """
        outputs: list[MapOutput] = []
        self.pending = 0

        def add_rows(result: object) -> bool:
            rows = list(self._emitter.rows(result))
            outputs.append(rows)
            self.pending += len(rows) + 1
            return self.pending <= most_pending

        self._generated(inputs, outputs, add_rows, on_error)
        return outputs


class _PureCalls:
    """Calls a `@pure` mapper on distinct inputs, and keeps what each call added to counters."""

    def __init__(self, bound: BoundMapper, collector: OutputCollector, task: Task) -> None:
        self.loop = _ProcessLoop(bound, collector, task)
        self.counters: dict[Any, Counter[str]] = {}
        self._job_counters = task.tally.counters

    def run(self, inputs: Sequence[Any]) -> list[MapOutput] | None:
        """Return each input's output, or None if one raised or they gave too many rows.

        The job's counters are left as they were.
        """
        counters = self._job_counters
        before = counters.copy()
        counters.clear()
        failed: list[int] = []

        def watched() -> Iterator[Any]:
            for input in inputs:
                yield input
                if counters:
                    self.counters[input] = counters.copy()
                    counters.clear()

        most_pending = max(_MOST_PENDING_ROWS, 4 * len(inputs))
        outputs = self.loop.run(watched(), lambda i, error: failed.append(i), most_pending)
        _restore(counters, before)
        return None if failed or self.loop.pending > most_pending else outputs

    def add_counters(self, inputs: Sequence[Any], times: Iterable[int]) -> None:
        """Add to the job's counters what calls for all these inputs would have."""
        if not self.counters:
            return
        for input, count in zip(inputs, times, strict=False):
            for name, amount in self.counters.get(input, {}).items():
                self._job_counters[name] += amount * count


def _restore(counters: Counter[str], earlier: Counter[str]) -> None:
    """Reset counters in place, since the components hold the same object."""
    counters.clear()
    counters.update(earlier)
