"""The reduce task: cut sorted shuffle lines into groups, and run the reducer on each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

from mrcore.errors import MRError, printable
from mrcore.model import true_text, wire
from mrcore.model.components import Component, is_passthrough, overrides
from mrcore.model.field_types import Json, Verbatim
from mrcore.model.records import Schema
from mrcore.model.wire import Row, Write
from mrcore.streaming.codegen import copied_fields
from mrcore.streaming.emitting import Emitter, failure
from mrcore.streaming.escaping import keeps_marks
from mrcore.streaming.plan import BoundReducer, Step
from mrcore.streaming.shuffle import Shuffle
from mrcore.streaming.tally import WRITTEN
from mrcore.streaming.task import Task

_MOST_ROWS_PER_BLOCK = 2000
# A key that equals no other, which ends the last group.
_END = object()


def run_reduce(step: Step, blocks: Iterable[bytes], write: Write, task: Task) -> None:
    """Run a reduce task on blocks of sorted shuffle lines. With none, the reducer is not called."""
    remaining = iter(blocks)
    first = next(remaining, None)
    if first is not None:
        _ReduceRunner(step, write, task).run(chain([first], remaining))


def is_divisible(reduction: BoundReducer) -> bool:
    """Return whether a partition can be cut by key among tasks, with the same output."""
    reducer = reduction.reducer
    return (
        reducer.key_fields > 0
        and (reduction.combines or is_passthrough(reducer.reduce))
        and not any(overrides(reducer, Component, method) for method in ("begin", "end"))
    )


class _ReduceRunner:
    """Runs a reducer over one partition: `begin`, each group, and `end`."""

    def __init__(self, step: Step, write: Write, task: Task) -> None:
        assert step.reduction is not None
        task.attach(step.reduction.reducer, step.emits)
        self._step = step
        self._reduction = step.reduction
        self._reducer = step.reduction.reducer
        self._write = task.noting_marks(write, step.number)
        self._escape = true_text.mark_separators if keeps_marks(self._reducer) else wire.escape
        self._task = task
        self._shuffle = Shuffle(step)
        self._emitter = Emitter(step.reduction, task.tally)
        self._decode_key = _key_decoder(self._shuffle.schema, self._shuffle.keys)
        # The output that is not yet written.
        self._rows: list[Row] = []
        self._rows_per_block = 1

    def run(self, blocks: Iterator[bytes]) -> None:
        self._emit(self._reducer.begin, (), "in begin()")
        copied = copied_fields(self._reduction)
        if copied is not None and not self._shuffle.order:
            self._flush()
            self._copy_lines(blocks, copied)
        elif self._reduction.combines:
            self._merge_states(blocks)
        else:
            self._reduce_groups(blocks)
        self._emit(self._reducer.end, (), "in end()")
        self._flush()

    def _reduce_groups(self, blocks: Iterator[bytes]) -> None:
        """Call `reduce` with each key and an iterator of its records."""
        shuffle = self._shuffle
        lines = chain.from_iterable(map(wire.split_lines, blocks))
        rows = map(str.split, lines, repeat("\t"))
        key_of: Any = itemgetter(*range(shuffle.keys)) if shuffle.keys else lambda row: ()
        read = shuffle.read_with_token if shuffle.order else shuffle.read
        for key, group in groupby(rows, key_of):
            if self._decode_key:
                key = self._decode_key(key)
            self._emit(self._reducer.reduce, (key, map(read, group)))

    def _merge_states(self, blocks: Iterator[bytes]) -> None:
        """Merge the states that the combiners wrote for each key, and call `finish`.

        This is one flat loop, since it may run for millions of keys.
        """
        merge, finish, decode_key = self._reducer.merge, self._reducer.finish, self._decode_key
        width = len(self._step.emits)
        # A tuple of texts and whole numbers needs no emitter, unless types are declared.
        plain = set() if self._emitter.types else {str, int}
        states = chain.from_iterable(map(self._shuffle.keyed_states, blocks))
        key, state = next(states)
        for next_key, next_state in chain(states, [(_END, None)]):
            try:
                if next_key == key:
                    merged = merge(state, next_state)
                    if merged is None and state is not None:
                        raise MRError("merge() must return the state")
                    state = merged
                    continue
                result = finish(decode_key(key) if decode_key else key, state)
            except (Exception, SystemExit) as error:
                raise failure(self._reducer, _on_key(key), error) from error
            if type(result) is tuple and len(result) == width and {*map(type, result)} <= plain:
                self._rows.append(tuple(map(str, result)))
                if len(self._rows) >= self._rows_per_block:
                    self._flush()
            else:
                self._emit(lambda key, result: result, (key, result))
            key, state = next_key, next_state

    def _copy_lines(self, blocks: Iterator[bytes], positions: list[int]) -> None:
        """Write some fields of every line, for a reducer that only copies them."""
        copies_all = positions == list(range(len(self._step.mapped)))
        for block in blocks:
            if not copies_all:
                rows = (line.split("\t") for line in wire.split_lines(block))
                block = wire.encode(wire.join_rows([row[i] for i in positions] for row in rows))
            self._write_block(block, block.count(b"\n"))

    def _emit(
        self, method: Callable[..., Any], arguments: tuple[Any, ...], where: str = ""
    ) -> None:
        """Call a method of the reducer, and write what it emits.

        A failure names `where`, or else the first argument as the key.
        """
        # An error in writing, such as a full disk, is not the reducer's.
        writing = False
        try:
            for row in self._emitter.rows(method(*arguments)):
                self._rows.append(row)
                if len(self._rows) >= self._rows_per_block:
                    writing = True
                    self._flush()
                    writing = False
        except (Exception, SystemExit) as error:
            if writing:
                raise
            raise failure(self._reducer, where or _on_key(arguments[0]), error) from error

    def _flush(self) -> None:
        rows = self._rows
        if not rows:
            return
        if self._step.emits_lines:
            block = wire.encode(wire.join_rows(rows))
            self._write_block(block, block.count(b"\n"))
        else:
            block = self._task.encode(rows, len(self._step.emits), self._escape)
            self._write_block(block, len(rows))
        # Learn the length of rows, so that long ones do not pile up.
        fitting = wire.BLOCK_SIZE * len(rows) // len(block)
        self._rows_per_block = max(1, min(fitting, 2 * len(rows), _MOST_ROWS_PER_BLOCK))
        rows.clear()

    def _write_block(self, block: bytes, rows: int) -> None:
        self._task.tally.counts[WRITTEN, self._step.number] += rows
        self._write(block)


def _key_decoder(schema: Schema, keys: int) -> Callable[[Any], Any] | None:
    """Make the function that decodes a key's Json and Verbatim fields. The rest stay text."""
    decoders: dict[int, Callable[[str], Any]] = {}
    for position, name in enumerate(schema.names[:keys]):
        if schema.converters.get(name) is Json:
            decoders[position] = lambda text: Json(text or "null")
        elif schema.converters.get(name) is Verbatim:
            decoders[position] = Verbatim
    if not decoders:
        return None

    def decode(key: Sequence[str]) -> tuple[Any, ...]:
        return tuple(decoders.get(i, str)(text) for i, text in enumerate(key))

    return decode if keys > 1 else lambda text: decode([text])[0]


def _on_key(key: object) -> str:
    return f"on the key {printable(repr(key), 200)}"
