"""The surroundings of one running task: what it lends to components, and where rejects go."""

import gc
from collections.abc import Callable, Mapping, Sequence

from mrcore.model import wire
from mrcore.model.components import Component, TaskContext
from mrcore.model.records import record_class
from mrcore.model.wire import Write
from mrcore.streaming.tally import BAD, ESCAPED, SAMPLES, Reject, Tally


def block_size(memory: int) -> int:
    return max(64, min(wire.BLOCK_SIZE, memory // 32))


class Task:
    def __init__(
        self,
        side_files: Mapping[str, str],
        max_bad: int | None,
        memory: int,
        rejects: Write,
        limit: int | None = None,
        advance: Callable[[int], None] = lambda size: None,
    ) -> None:
        """`limit` is on the records of each source, and `advance` hears of the bytes read."""
        self.side_files, self.max_bad, self.memory = side_files, max_bad, memory
        self.limit, self.advance = limit, advance
        self.block_size = block_size(memory)
        self.tally = Tally()
        # The properties that components get from `task_config`.
        self.config: dict[str, str] = {}
        self._rejects = rejects

    def lend_to(self, component: Component, emits: tuple[str, ...]) -> None:
        context = TaskContext(
            record_class(emits),
            self.tally.counters,
            self.side_files,
            self.memory,
            dict(self.config),
        )
        vars(component)["_mr_task"] = context

    def reject(self, reject: Reject) -> None:
        """An unparsable record counts as all its lines."""
        counts, bad = self.tally.counts, reject.kind == BAD
        counted = reject.kind, reject.stage if bad else reject.source
        if counts[counted] < SAMPLES:
            self.tally.keep_sample(reject)
        counts[counted] += 1 if bad else 1 + reject.text.count("\n")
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
