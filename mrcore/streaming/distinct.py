"""The ways to map a batch that work once for each distinct input."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from typing import Any

from mrcore.errors import MRError
from mrcore.model import wire
from mrcore.streaming.loops import copied_fields, schema_of
from mrcore.streaming.outlet import Output, rows_in
from mrcore.streaming.plan import Step
from mrcore.streaming.sinks import Combiner
from mrcore.streaming.strategies import CallPerRecord, Offer

_ENTRY_COST = 500


def takes_counted(step: Step) -> bool:
    """Whether `FoldCounted` can do the step's work."""
    bound, *others = step.mappers
    if others or not step.reduction or not step.reduction.combines or step.reduction.reducer.tagged:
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
        self.known: dict[Any, Output] = {}
        self.counted: dict[Any, Counter[str]] = {}
        self.size = self.served = self.nested = 0

    def take(self, offer: Offer) -> bool:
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
        self.outlet.deliver(outputs, offer.table.indexes, offer.blame, self.nested > 0)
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
        return takes_counted(self.outlet.step)

    def take(self, offer: Offer) -> bool:
        if not offer.batch.times:
            return False
        table, sink = offer.table, self.outlet.sink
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
