"""The surroundings of one running task: what it lends to components, and where rejects go."""

import gc
from collections.abc import Mapping, Sequence

from mrcore import wire
from mrcore.components import Component, TaskContext
from mrcore.records import record_class
from mrcore.streaming.tally import BAD, ESCAPED, SAMPLES, Reject, Tally
from mrcore.wire import Write


class Task:
    def __init__(
        self, side_files: Mapping[str, str], max_bad: int | None, memory: int, rejects: Write
    ) -> None:
        self.side_files = side_files
        self.max_bad = max_bad
        self.memory = memory
        self.tally = Tally()
        self._rejects = rejects

    def lend_to(self, component: Component, emits: tuple[str, ...]) -> None:
        context = TaskContext(record_class(emits), self.tally.counters, self.side_files)
        vars(component)["_mr_task"] = context

    def reject(self, reject: Reject, counted_under: int) -> None:
        self.tally.counts[reject.kind, counted_under] += 1
        if self.tally.counts[reject.kind, counted_under] <= SAMPLES:
            self.tally.keep_sample(reject)
        self._rejects(reject.to_lines())
        if reject.kind == BAD or self.max_bad is not None:
            self.tally.enforce(self.max_bad, reject)

    def escaped(self, row: Sequence[object]) -> wire.Row:
        values = list(map(wire.text_of, row))
        if separators := wire.count_separators("".join(values)):
            self.tally.counters[ESCAPED] += separators
        return tuple(map(wire.escape, values))

    def encode(self, rows: Sequence[Sequence[str]], width: int) -> bytes:
        """Write rows as a block, looking at single values only if the block shows a need."""
        try:
            block = wire.encode(wire.join_rows(rows))
            if wire.count_rows(block, width) == len(rows):
                return block
        except TypeError:
            pass  # A value that is not text yet.
        return wire.encode(wire.join_rows(map(self.escaped, rows)))


def tune_collector() -> None:
    """For a process of our own: tasks make many small objects and hardly any cycles."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
