"""The map task: read each split in batches, and hand each batch to the first path that takes it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from mrcore.model.wire import Write
from mrcore.streaming.distinct import CallPerDistinct, FoldCounted
from mrcore.streaming.emitting import Emitter, fatal_errors
from mrcore.streaming.outlet import Outlet
from mrcore.streaming.plan import BoundMapper, Step
from mrcore.streaming.reading import Readable
from mrcore.streaming.selection import Selector
from mrcore.streaming.sinks import Combiner, Direct
from mrcore.streaming.strategies import (
    CallPerBatch,
    CallPerRecord,
    CopyBlock,
    CopyColumns,
    CountCells,
    Offer,
)
from mrcore.streaming.tally import READ
from mrcore.streaming.task import Task

_ROWS_AT_ONCE = 2000

PATHS = (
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
            mappings[split.source] = _Mapping(bound, Outlet(step, bound, sink, task), task)
        yield from mappings[split.source].read(split)
    for mapping in mappings.values():
        mapping.end()
    sink.close()


class _Mapping:
    """One mapper at work."""

    def __init__(self, bound: BoundMapper, outlet: Outlet, task: Task) -> None:
        self.bound, self.outlet, self.task = bound, outlet, task
        task.lend_to(bound.mapper, bound.emits)
        self.selector = Selector(bound, task)
        self.paths = [path for kind in PATHS if (path := kind(bound, outlet, task)).fits()]
        self.begun = False
        self.records = 0

    def read(self, split: Readable) -> Iterator[None]:
        limit, stage = self.task.limit, self.outlet.step.number
        if self.records == limit:
            return
        for batch in split.batches(self.bound.layout, self.selector.wanted, self.task):
            if batch.is_blank():
                continue
            if not self.begun:
                self.begun = True
                self._emit_from(self.bound.mapper.begin)
            offer = Offer(batch, self.selector, stage, limit and limit - self.records)
            next(path for path in self.paths if path.take(offer))
            offer.blame.settle()
            self.records += offer.records
            self.task.tally.counts[READ, stage] += offer.records
            yield
            if self.records == limit:
                return

    def end(self) -> None:
        if self.begun:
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
            if not self.outlet.offer(rows):
                with guard():
                    rows = list(map(self.outlet.checked, rows))
                self.outlet.pass_on(rows)
