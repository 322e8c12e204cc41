"""The context of one running task: its limits, its tally, and where its rejects go."""

import gc
from collections.abc import Callable, Mapping, Sequence

from mrcore.model import true_text, wire
from mrcore.model.components import Component, TaskContext
from mrcore.model.records import record_class
from mrcore.model.wire import Write
from mrcore.streaming.tally import BAD, ESCAPED, MARKED, SAMPLES, Reject, Tally


def block_size(memory: int) -> int:
    """Return how many bytes a task with this much memory reads at a time."""
    return max(64, min(wire.BLOCK_SIZE, memory // 32))


class Task:
    """What the code of one map or reduce task shares.

    `rejects` gets the lines for `_rejected/`, `limit` is the most records to read from each
    source, and `advance` is called with the number of bytes read, to show progress.
    """

    def __init__(
        self,
        side_files: Mapping[str, str],
        max_bad: int | None,
        memory: int,
        rejects: Write,
        limit: int | None = None,
        advance: Callable[[int], None] = lambda size: None,
    ) -> None:
        self.side_files = side_files
        self.max_bad = max_bad
        self.memory = memory
        self.limit = limit
        self.advance = advance
        self.block_size = block_size(memory)
        self.tally = Tally()
        # The properties that components get from `task_config`.
        self.config: dict[str, str] = {}
        # While a filter keeps few records, the columns that it needs. Readers may put off others.
        self.filter_columns: tuple[int, ...] = ()
        self._rejects = rejects

    def attach(self, component: Component, emits: tuple[str, ...]) -> TaskContext:
        """Give a component this task's counters, side files and properties."""
        output = record_class(emits)
        context = TaskContext(
            output, self.tally.counters, self.side_files, self.memory, dict(self.config)
        )
        # The component may be a frozen dataclass, or have a __setattr__ of its own.
        object.__setattr__(component, "_mr_task", context)
        return context

    lend_to = attach  # The released name.

    def reject(self, reject: Reject) -> None:
        """Count and keep a bad record or unparsable lines. Raise if they are too many."""
        tally = self.tally
        if reject.kind == BAD:
            key, amount = (BAD, reject.stage), 1
        else:
            key, amount = (reject.kind, reject.source), 1 + reject.text.count("\n")
        if tally.counts[key] < SAMPLES:
            tally.keep_sample(reject)
        tally.counts[key] += amount
        self._rejects(reject.to_lines())
        if reject.kind == BAD or self.max_bad is not None:
            tally.enforce(self.max_bad, reject)

    def escaped(
        self, row: Sequence[object], escape: Callable[[str], str] = wire.escape
    ) -> wire.Row:
        """Return a row as texts with TAB, LF and CR escaped, and count the escapes."""
        texts = list(map(wire.text_of, row))
        if separators := wire.count_separators("".join(texts)):
            self.tally.counters[ESCAPED] += separators
        return tuple(map(escape, texts))

    def encode(
        self, rows: Sequence[Sequence[str]], width: int, escape: Callable[[str], str] = wire.escape
    ) -> bytes:
        """Return rows as a block. Values are escaped one by one only if the block shows a need."""
        try:
            block = wire.encode(wire.join_rows(rows))
            if wire.count_rows(block, width) == len(rows):
                return block
        except TypeError:
            pass  # A value that is not text yet.
        return wire.encode(wire.join_rows(self.escaped(row, escape) for row in rows))

    def noting_marks(self, write: Write, stage: int) -> Write:
        """Wrap the writer of a stage's output, so that the tally says if that has marked texts."""

        def noted(block: bytes) -> None:
            if true_text.has_marks(block):
                self.tally.counts[MARKED, stage] = 1
            write(block)

        return noted


def tune_collector() -> None:
    """Make Python's garbage collector run seldom. Call this only in a process of our own.

    Tasks make many small objects and hardly any cycles.
    """
    # Freeing one large buffer raises glibc's mmap threshold, so that it reuses the pages of blocks.
    bytes(8 << 20)
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()
