"""Where a map task's rows go: through an `OutputCollector` to a `RowWriter` or a `Combiner`.

Rows are checked in bulk, by `try_write`. Only if that refuses them are they looked at one by one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import Any

from mrcore.errors import MRError
from mrcore.model import true_text, wire
from mrcore.model.capabilities import capability
from mrcore.model.components import Groups, batch_method
from mrcore.model.projections import Projected, Projection
from mrcore.model.wire import Row, Write
from mrcore.streaming.bad_records import BadRecordReporter
from mrcore.streaming.emitting import Emitter, fatal_errors
from mrcore.streaming.escaping import Escaper, keeps_marks
from mrcore.streaming.plan import BoundMapper, Step
from mrcore.streaming.shuffle import Shuffle
from mrcore.streaming.tally import WRITTEN
from mrcore.streaming.task import Task

# What a mapper gave for one record. A text alone stands for the row (text, 1).
MapOutput = Row | str | list[Row] | None

# More would hardly shrink the shuffle, and would make for very long lines of state.
_MOST_COMBINER_MEMORY = 96 << 20
_STATES_AT_ONCE = 512


def rows_in(output: MapOutput) -> Iterable[Row]:
    if isinstance(output, tuple | str):
        return (_as_row(output),)
    return output or ()


def _as_row(output: Row | str) -> Row:
    return (output, "1") if isinstance(output, str) else output


class OutputCollector:
    """Passes one mapper's rows to the sink, which all the task's mappers share."""

    def __init__(
        self, step: Step, bound: BoundMapper, sink: "RowWriter | Combiner", task: Task
    ) -> None:
        self.step = step
        self.sink = sink
        self.reshape = _reshaper(step, bound)
        self._layout = bound.layout
        self._writes_lines = step.reduction is None and step.emits_lines
        self._escape = true_text.mark_separators if keeps_marks(bound.mapper) else wire.escape
        self._task = task

    def collect(
        self,
        outputs: Sequence[MapOutput],
        indexes: Iterable[int],
        bad_records: BadRecordReporter,
        has_lists: bool = False,
    ) -> None:
        """Write what the records at `indexes` gave, and reject those that the reducer refuses."""
        rows: list[Any] = list(filter(None, outputs))
        if has_lists:
            rows = [row for output in rows for row in rows_in(output)]
        if self.try_write(rows):
            return
        # Go record by record, since a bad one must emit nothing at all.
        prepared: list[Row] = []
        for index, output in zip(indexes, outputs, strict=False):
            try:
                prepared += [self.prepare(row) for row in rows_in(output)]
            except MRError as error:
                bad_records.reject(index, ValueError(), str(error))
        self.write(prepared)

    def try_write(self, rows: list[Any]) -> bool:
        """Write all the rows and return True.

        If any needs escaping or fails conversion, write none and return False.
        """
        if self._writes_lines:
            block = wire.encode(wire.join_rows(rows))
            self.write_block(block, block.count(b"\n"))
            return True
        if self.reshape:
            rows = list(map(self.reshape, rows))
        if not self.sink.try_write(rows):
            return False
        self._count(len(rows))
        return True

    def prepare(self, row: Row) -> Row:
        """Return a row ready for `write`, or raise MRError if the reducer cannot convert it."""
        row = self._task.escaped(self.reshape(row) if self.reshape else row, self._escape)
        if self.sink.escaper:
            row = self.sink.escaper.row(row)
        shuffle = self.sink.shuffle
        if shuffle:
            try:
                shuffle.reducer_input(row)
            except Exception as error:
                reason = shuffle.explain(row, error, self._layout)
                raise MRError(f"the reducer's {reason}") from error
        return row

    def write(self, prepared: list[Row]) -> None:
        """Write rows that `prepare` returned."""
        if prepared and not self.sink.try_write(prepared):
            raise MRError("a converter of the reducer both took and refused one text")
        self._count(len(prepared))

    def write_block(self, block: bytes, rows: int) -> None:
        """Write lines as they are. The sink must be one that `takes_blocks`."""
        self.sink.write(block)
        self._count(rows)

    def _count(self, rows: int) -> None:
        if self.step.reduction is None:
            self._task.tally.counts[WRITTEN, self.step.number] += rows


def _reshaper(step: Step, bound: BoundMapper) -> Callable[[Row], Row] | None:
    """Make the function that fits a mapper's rows to the shuffle, if they need it.

    It adds the input's number for a `tagged` reducer, and pads to the stage's widest mapper.
    """
    reducer = step.reduction.reducer if step.reduction else None
    tag = (str(bound.input),) if reducer and reducer.tagged else ()
    keys = reducer.key_fields if reducer else 0
    padding = ("",) * (len(step.mapped) - len(bound.emits) - len(tag))
    if not tag and not padding:
        return None
    return lambda row: row[:keys] + tag + row[keys:] + padding


class RowWriter:
    """The sink that writes rows as they come, once sure that any reducer can convert them."""

    def __init__(self, step: Step, write: Write, task: Task) -> None:
        self.write = write if step.reduction else task.noting_marks(write, step.number)
        self.shuffle = Shuffle(step) if step.reduction else None
        # Marks go before the shuffle, so that a reducer's groups are those of the keys it gets.
        self.escaper = None
        if step.reduction:
            self.escaper = Escaper(step.reduction.reducer, step.mapped, task.tally)
        # Whether lines of the right width may be written without a look at their fields.
        self.takes_blocks = not (
            self.shuffle and (self.shuffle.order or self.shuffle.schema.converters)
        )
        self._width = len(step.mapped)

    def try_write(self, rows: list[Row]) -> bool:
        """See `OutputCollector.try_write`."""
        block = wire.clean_block(rows, self._width)
        if block is None or (self.escaper and self.escaper.would_change(block, rows)):
            return False
        if self.shuffle and not self.takes_blocks:
            try:
                if self.shuffle.order:
                    block = wire.encode(wire.join_rows(map(self.shuffle.with_token, rows)))
                else:
                    for row in rows:
                        self.shuffle.read(row)
            except Exception:
                return False
        self.write(block)
        return True

    def close(self) -> None:
        pass


class Combiner:
    """The sink that folds rows into the reducer's states, and writes one state for each key.

    It first only counts equal rows. That runs in C, so a repeated row never reaches Python code.
    The distinct rows are folded when memory is full, and at the end.
    """

    takes_blocks = False

    def __init__(self, step: Step, write: Write, task: Task) -> None:
        assert step.reduction is not None
        self.write = write
        self.shuffle = Shuffle(step)
        self.escaper = Escaper(step.reduction.reducer, step.mapped, task.tally)
        self._names = step.mapped
        self._reducer = step.reduction.reducer
        self._fold_batch = batch_method(self._reducer, "start", "add", "merge")
        # If a state is a list, each item may be folded alone, from the columns that it needs.
        offer = capability(self._reducer, "_mr_folds", ("start", "add", "merge"))
        self._folds = offer(self._names) if offer and not self._fold_batch else []
        self.projections = list(dict(self._folds)) or [Projection(self._names)]
        # What `begin` and `end` emit is output only in a reduce task.
        self._emitter = Emitter(step.reduction, task.tally)
        self._begun = False
        task.attach(self._reducer, step.reduction.emits)

        # These two stay in step, with one entry for each distinct row.
        self._times: Counter[Any] = Counter()
        self._rows: list[Row] = []
        # The rows that seldom repeat, and so are not counted.
        self._columns: list[list[str]] = [[] for _ in self._names]

        # Estimates in bytes. Beyond its text, a distinct row costs itself, its group and a record
        # for each view. A repeat costs something only if `add` is called for it.
        self._memory = min(task.memory, _MOST_COMBINER_MEMORY)
        self._used = 0
        views = len(self._reducer.views or ()) or 1
        self._row_cost = 400 + 150 * len(self._names) + 400 * views
        self._repeat_cost = 0 if self._reducer.takes_times else 100

    def try_write(self, rows: list[Any], as_row: Callable[[Any], Row] = _as_row) -> bool:
        """See `OutputCollector.try_write`. Only rows not seen before are passed to `as_row`."""
        times = self._times
        times.update(rows)
        new = len(times) - len(self._rows)
        if new:
            # A dict keeps the order of insertion, so the new rows are its last.
            unseen = list(islice(reversed(times), new))[::-1]
            if not self._admit(unseen, as_row):
                times.subtract(rows)
                for row in unseen:
                    del times[row]
                return False
        self._used += self._repeat_cost * len(rows)
        if self._used > self._memory:
            self._flush()
        return True

    def try_write_unique(self, columns: Sequence[Sequence[str]]) -> bool:
        """Do as `try_write` for the columns of rows that seldom repeat."""
        text = "\0".join(map("\0".join, columns))
        if not wire.needs_no_escape(text):
            return False
        if any(true_text.any_marked(columns[position]) for position in self.escaper.positions):
            return False
        try:
            self.shuffle.check_columns(columns)
        except Exception:
            return False
        for held, column in zip(self._columns, columns, strict=True):
            held += column
        self._used += 4 * len(text) + self._row_cost * len(columns[0])
        if self._used > self._memory:
            self._flush()
        return True

    def prepare_columns(self, columns: list[Sequence[str]]) -> None:
        """Put columns in the form that the reducer gets. Raise if a value has to be rejected."""
        text = "\0".join(map("\0".join, columns))
        if not wire.needs_no_escape(text):
            raise MRError("a value needs escaping")
        if true_text.MARK in text:
            for position in self.escaper.positions:
                columns[position] = self.escaper.column(position, columns[position])
        self.shuffle.check_columns(columns)

    def fold(self, columns: Sequence[Sequence[str]], times: Sequence[int]) -> None:
        """Write the states of rows that need no escaping and pass the reducer's converters."""
        keys, groups = self._grouped(columns, times)
        projected = {
            each: groups._replace(columns={name: groups.columns[name] for name in each.names})
            for each in (*self.projections, Projection(self._names))
        }
        self.fold_groups(keys, projected)

    def fold_groups(self, keys: Iterable[str], groups: Mapping[Projection, Projected]) -> None:
        """Do as `fold`, given the groups' keys and the groups under each of `projections`."""
        for block in self._state_blocks(keys, groups):
            self.write(block)

    def close(self) -> None:
        self._flush()
        if self._begun:
            with fatal_errors(self._reducer, "in end()"):
                self._emitter.discard(self._reducer.end())

    def _admit(self, unseen: list[Any], as_row: Callable[[Any], Row]) -> bool:
        """Keep new rows and return True, unless one needs escaping or fails conversion."""
        try:
            rows = list(map(as_row, unseen))
            block = wire.clean_block(rows, len(self._names))
            if block is None or self.escaper.would_change(block, rows):
                return False
            self.shuffle.check_columns(list(zip(*rows, strict=True)))
        except Exception:
            return False
        self._rows += rows
        self._used += 4 * len(block) + self._row_cost * len(rows)
        return True

    def _flush(self) -> None:
        if self._rows:
            self.fold(list(zip(*self._rows, strict=True)), list(self._times.values()))
            self._times = Counter()
            self._rows = []
        if any(self._columns):
            self.fold(self._columns, [1] * len(self._columns[0]))
            self._columns = [[] for _ in self._names]
        self._used = 0

    def _state_blocks(
        self, keys: Iterable[str], groups: Mapping[Projection, Projected]
    ) -> Iterator[bytes]:
        """Yield blocks of shuffle lines. As a generator, it keeps writing out of `fatal_errors`."""
        with fatal_errors(self._reducer, "while combining"):
            if not self._begun:
                self._begun = True
                self._emitter.discard(self._reducer.begin())
            folded = self._folded(groups)
            if type(folded) is Groups:
                # States that are made one by one may be large, and are pickled one by one.
                states, most = self._fold_each(folded), 1
            else:
                states, most = iter(folded), _STATES_AT_ONCE
            prefixes = self.shuffle.key_prefixes(keys)
            block, at_once = bytearray(), 1
            while lines := self.shuffle.state_lines(prefixes, islice(states, at_once)):
                # Lines are copied several times, so take only about a block of them at once.
                at_once = min(most, 1 + at_once * wire.BLOCK_SIZE // len(lines))
                block += lines
                if len(block) > wire.BLOCK_SIZE:
                    yield bytes(block)
                    block.clear()
            yield bytes(block)

    def _folded(self, groups: Mapping[Projection, Projected]) -> Any:
        """Return the states that `@batched` methods make, or else the rows that `add` must get."""
        items = [fold(groups[projection]) for projection, fold in self._folds]
        if items and None not in items:
            return map(list, zip(*items, strict=True))
        rows = groups[Projection(self._names)]
        return self._fold_batch(rows) if self._fold_batch else rows

    def _grouped(
        self, columns: Sequence[Sequence[str]], times: Sequence[int]
    ) -> tuple[Iterable[str], Groups]:
        """Return the distinct keys, with their fields joined by TAB, and the rows as groups."""
        key_columns = columns[: self.shuffle.keys]
        keys: Sequence[str]
        if len(key_columns) == 1:
            keys = key_columns[0]
        elif key_columns:
            keys = list(map("\t".join, zip(*key_columns, strict=True)))
        else:
            keys = [""] * len(times)
        number_of: dict[str, int] = defaultdict(count().__next__)
        numbers = list(map(number_of.__getitem__, keys))
        by_name = dict(zip(self._names, columns, strict=True))
        return number_of, Groups(len(number_of), numbers, times, by_name)

    def _fold_each(self, groups: Groups) -> Iterator[Any]:
        """Yield each group's state, made with the reducer's `start` and `add`."""
        reducer, shuffle = self._reducer, self.shuffle
        is_plain = reducer.views is None and not shuffle.order
        read = shuffle.read if is_plain else shuffle.reducer_input
        add: Any = reducer.add
        takes_times = reducer.takes_times

        members: list[list[tuple[Row, int]]] = [[] for _ in range(groups.size)]
        rows = zip(*groups.columns.values(), strict=True)
        for number, row, times in zip(groups.numbers, rows, groups.times, strict=True):
            members[number].append((row, times))

        for entries in members:
            state = reducer.start()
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
