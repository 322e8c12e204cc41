"""Where a map task's rows go: straight out, or into the reducer's fold first."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

from mrcore.errors import MRError, headline, user_traceback
from mrcore.model import wire
from mrcore.model.components import Groups, batch_method
from mrcore.model.wire import Row, Write
from mrcore.streaming.batches import Batch
from mrcore.streaming.emitting import Emitter, fatal_errors
from mrcore.streaming.plan import BoundMapper, Step
from mrcore.streaming.selection import RowErrors
from mrcore.streaming.shuffle import Shuffle
from mrcore.streaming.tally import BAD, WRITTEN, Reject, TaskFailure
from mrcore.streaming.task import Task

# More would hardly shrink the shuffle, and would make for very long lines of state.
_MOST_FOLD_MEMORY = 96 << 20


class Direct:
    """Writes rows as they come, once sure that the reducer can convert them."""

    def __init__(self, step: Step, write: Write) -> None:
        self.write = write
        self.width = len(step.mapped)
        self.shuffle = Shuffle(step) if step.reduction else None
        self.takes_blocks = not (
            self.shuffle and (self.shuffle.order or self.shuffle.schema.converters)
        )

    def try_write(self, rows: list[Row]) -> bool:
        """Take all the rows, or none of them if one needs escaping or fails a conversion."""
        block = wire.clean_block(rows, self.width)
        if block is None:
            return False
        if self.shuffle and not self.takes_blocks:
            try:
                if self.shuffle.order:
                    block = wire.encode(wire.join_rows(map(self.shuffle.ordered, rows)))
                else:
                    list(map(self.shuffle.read, rows))
            except Exception:
                return False
        self.write(block)
        return True

    def close(self) -> None:
        pass


class Combiner:
    """Counts equal rows, and folds each distinct row into its key's state when memory is full.

    Counting runs in C, so a repeated row never reaches Python code.
    """

    takes_blocks = False

    def __init__(self, step: Step, write: Write, task: Task) -> None:
        assert step.reduction is not None
        self.write = write
        self.width = len(step.mapped)
        self.shuffle = Shuffle(step)
        self.names, self.reducer = step.mapped, step.reduction.reducer
        self._batched = batch_method(self.reducer, "start", "add", "merge")
        self._emitter = Emitter(self.reducer, step.reduction.emits)
        task.lend_to(self.reducer, step.reduction.emits)
        plain = self.reducer.views is None and not self.shuffle.order
        self._read = self.shuffle.read if plain else self.shuffle.checked
        self._room = min(task.memory, _MOST_FOLD_MEMORY)
        # What a distinct row costs beyond its text: the row, its records and its group.
        self._row_cost = 400 + 150 * self.width + 400 * len(self.reducer.views or "1")
        self._repeat_cost = 0 if self.reducer.takes_times else 100
        # In step with each other, with one entry for each distinct row.
        self._times: Counter[Any] = Counter()
        self._rows: list[Row] = []
        self._used = 0
        self._begun = False

    def try_write(self, rows: list[Any], as_row: Callable[[Any], Row] | None = None) -> bool:
        """With `as_row`, `rows` may be in any form: only the distinct ones are made into rows."""
        times = self._times
        times.update(rows)
        if fresh := len(times) - len(self._rows):
            unseen = list(islice(reversed(times), fresh))[::-1]
            if not self._admit(unseen, as_row):
                times.subtract(rows)
                for row in unseen:
                    del times[row]
                return False
        self._used += self._repeat_cost * len(rows)
        if self._used > self._room:
            self._flush()
        return True

    def _admit(self, unseen: list[Any], as_row: Callable[[Any], Row] | None) -> bool:
        try:
            fresh = list(map(as_row, unseen)) if as_row else unseen
            if (block := wire.clean_block(fresh, self.width)) is None:
                return False
            self.shuffle.check_columns(list(zip(*fresh, strict=True)))
        except Exception:
            return False
        self._rows += fresh
        self._used += 4 * len(block) + self._row_cost * len(fresh)
        return True

    def _flush(self) -> None:
        if self._rows:
            self.fold(list(zip(*self._rows, strict=True)), list(self._times.values()))
            self._times, self._rows, self._used = Counter(), [], 0

    def fold(self, columns: Sequence[Sequence[str]], times: Sequence[int]) -> None:
        """Write the states of rows that need no escaping and pass the reducer's converters."""
        for block in self._state_blocks(columns, times):
            self.write(block)

    def _state_blocks(
        self, columns: Sequence[Sequence[str]], times: Sequence[int]
    ) -> Iterator[bytes]:
        first, *more = columns[: self.shuffle.keys] or [[""] * len(times)]
        keys = list(map("\t".join, zip(first, *more, strict=True))) if more else first
        numbered = dict(zip(dict.fromkeys(keys), count()))
        numbers = list(map(numbered.__getitem__, keys))
        groups = Groups(len(numbered), numbers, times, dict(zip(self.names, columns, strict=True)))
        with fatal_errors(self.reducer, "while combining"):
            if not self._begun:
                self._begun = True
                self._run_quietly(self.reducer.begin())
            folded = self._batched(groups) if self._batched else groups
            # States that are made one by one may be large, and are written one by one.
            states, step = (
                (self._added(folded), 1) if type(folded) is Groups else (iter(folded), 512)
            )
            starts = self.shuffle.spelt_keys(numbered)
            lines = iter(lambda: self.shuffle.state_lines(starts, islice(states, step)), b"")
            block = bytearray()
            for some in lines:
                block += some
                if len(block) > wire.BLOCK_SIZE:
                    yield bytes(block)
                    block.clear()
            yield bytes(block)

    def _added(self, groups: Groups) -> Iterator[Any]:
        """One key at a time, since a state may be far larger than its rows."""
        start, read, takes_times = self.reducer.start, self._read, self.reducer.takes_times
        add: Any = self.reducer.add
        members: list[list[tuple[Row, int]]] = [[] for _ in range(groups.size)]
        rows = zip(*groups.columns.values(), strict=True)
        for number, row, times in zip(groups.numbers, rows, groups.times, strict=True):
            members[number].append((row, times))
        for entries in members:
            state = start()
            for row, times in entries:
                before = state
                state = add(before, read(row), times) if takes_times else add(before, read(row))
                if state is None and before is not None:
                    raise MRError("add() must return the state")
                if not takes_times:
                    # A new record each time: the state may hold, and change, the one before.
                    for _ in range(times - 1):
                        state = add(state, read(row))
            yield state

    def _run_quietly(self, emitted: object) -> None:
        """`begin` and `end` prepare for `add` here; only in the reduce task do they emit."""
        for _ in self._emitter.rows(emitted):
            pass

    def close(self) -> None:
        self._flush()
        if self._begun:
            with fatal_errors(self.reducer, "in end()"):
                self._run_quietly(self.reducer.end())


# What one record gave. A text alone stands for the row (text, 1).
MapOutput = Row | str | list[Row] | None


def _has_left_debugger(error: BaseException) -> bool:
    """pdb raises BdbQuit, or from Python 3.14 exits."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    in_pdb = trace is not None and trace.tb_frame.f_globals.get("__name__") == "pdb"
    return type(error).__name__ == "BdbQuit" or (in_pdb and isinstance(error, SystemExit))


class BadRecordReporter:
    """Rejects the bad records of one batch, each after the defects that precede it."""

    def __init__(
        self, batch: Batch, defects: RowErrors, bound: BoundMapper, stage: int, task: Task
    ) -> None:
        self.batch, self.bound, self.stage, self.task = batch, bound, stage, task
        self._defects = sorted(defects.items(), reverse=True)

    def reject(self, index: int, error: BaseException, reason: str | None = None) -> None:
        self.settle(index)
        if _has_left_debugger(error):
            raise KeyboardInterrupt
        trace = "" if reason or isinstance(error, MRError) else user_traceback(error)
        reject = self._rejection(index, reason or headline(error), trace)
        if isinstance(error, MRError | MemoryError | SystemExit):
            raise TaskFailure("", reject) from error
        self.task.reject(reject)

    def settle(self, before: float = float("inf")) -> None:
        while self._defects and self._defects[-1][0] < before:
            index, error = self._defects.pop()
            self.reject(index, error or IndexError(), None if error else self._shortness(index))

    def _shortness(self, index: int) -> str:
        cells = self.batch.origin(index)[1].count("\t") + 1
        way = "for whole lines, use --format text" if cells > 1 else "raw logs need --format"
        hint = "" if self.bound.layout.named else f" ({way})"
        return f"the line has {cells} of the {self.bound.wanted[-1] + 1} fields needed{hint}"

    def _rejection(self, index: int, reason: str, trace: str) -> Reject:
        line, text = self.batch.origin(index)
        return Reject(
            BAD, self.stage, self.batch.file, self.batch.offset, line, reason, text, trace
        )


class OutputCollector:
    """Passes one mapper's rows to the sink that the task's mappers share."""

    def __init__(self, step: Step, bound: BoundMapper, sink: Direct | Combiner, task: Task) -> None:
        self.step, self.sink, self.task = step, sink, task
        self.reshape = _reshaper(step, bound)

    def count(self, rows: int) -> None:
        if self.step.reduction is None:
            self.task.tally.counts[WRITTEN, self.step.number] += rows

    def try_write(self, rows: list[Any]) -> bool:
        """Pass on all the rows, or none if one needs care."""
        sink, rows = self.sink, list(map(self.reshape, rows)) if self.reshape else rows
        taken = (
            sink.try_write(rows, _as_row) if isinstance(sink, Combiner) else sink.try_write(rows)
        )
        self.count(len(rows) * taken)
        return taken

    def deliver(
        self,
        outputs: Sequence[MapOutput],
        indexes: Iterable[int],
        blame: BadRecordReporter,
        nested: bool = False,
    ) -> None:
        """Pass on what some records gave. With `nested`, some gave lists."""
        rows: list[Any] = list(filter(None, outputs))
        if self.try_write([row for output in rows for row in rows_in(output)] if nested else rows):
            return
        # Go record by record, since a bad one must emit nothing at all.
        rows.clear()
        for index, output in zip(indexes, outputs, strict=False):
            try:
                rows += [self.checked(row) for row in rows_in(output)]
            except MRError as error:
                blame.reject(index, ValueError(), str(error))
        self.pass_on(rows)

    def checked(self, row: Row) -> Row:
        row = self.task.escaped(self.reshape(row) if self.reshape else row)
        if shuffle := self.sink.shuffle:
            try:
                shuffle.checked(row)
            except Exception as error:
                raise MRError(f"the reducer's {shuffle.explain(row, error)}") from error
        return row

    def pass_on(self, checked: list[Row]) -> None:
        if checked and not self.sink.try_write(checked):
            raise MRError("a converter of the reducer both took and refused one text")
        self.count(len(checked))


def _as_row(output: Row | str) -> Row:
    return (output, "1") if isinstance(output, str) else output


def rows_in(output: MapOutput) -> Iterable[Row]:
    return (_as_row(output),) if isinstance(output, tuple | str) else output or ()


def _reshaper(step: Step, bound: BoundMapper) -> Callable[[Row], Row] | None:
    """Tag rows for a reducer that asks, and pad them to the width of the stage's widest mapper."""
    reducer = step.reduction.reducer if step.reduction else None
    tag = (str(bound.input),) if reducer and reducer.tagged else ()
    keys = reducer.key_fields if reducer else 0
    padding = ("",) * (len(step.mapped) - len(bound.emits) - len(tag))
    return (lambda row: row[:keys] + tag + row[keys:] + padding) if tag or padding else None
