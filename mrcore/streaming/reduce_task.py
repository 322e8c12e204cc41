"""The reduce task: cut sorted shuffle lines into groups, and run the reducer on each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, compress, count, groupby, repeat
from operator import itemgetter, ne, not_
from typing import Any

from mrcore.errors import MRError, printable
from mrcore.model import true_text, wire
from mrcore.model.capabilities import capability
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
        # From keys and their states to an iterator of one tuple for each, as `finish` gives them.
        self._finish_all = capability(self._reducer, "_mr_finish_all", ("finish",))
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
            for keys, states in self._merged_states(blocks):
                self._finish(keys, states)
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

    def _merged_states(self, blocks: Iterator[bytes]) -> Iterator[tuple[list[Any], list[Any]]]:
        """Merge the states that the combiners wrote for each key. Yield some keys and their states.

        Blocks are kept small, since a state may take many times the memory of its line.
        """
        merge = self._reducer.merge
        keys: list[Any] = []
        states: list[Any] = []
        for block in wire.small_blocks(blocks):
            # The last group so far may go on in this block.
            more_keys, more_states = self._shuffle.keyed_states(block)
            keys, states = [*keys[-1:], *more_keys], [*states[-1:], *more_states]
            ends_group = list(map(ne, keys, keys[1:]))
            for index in compress(count(), map(not_, ends_group)):
                try:
                    merged = merge(states[index], states[index + 1])
                    if merged is None and states[index] is not None:
                        raise MRError("merge() must return the state")
                except (Exception, SystemExit) as error:
                    raise failure(self._reducer, _on_key(keys[index]), error) from error
                states[index], states[index + 1] = None, merged
            yield list(compress(keys, ends_group)), list(compress(states, ends_group))
        yield keys[-1:], states[-1:]

    def _finish(self, keys: list[Any], states: list[Any]) -> None:
        """Call `finish` for each of these groups, or its vector form for all of them."""
        if self._decode_key:
            keys = list(map(self._decode_key, keys))
        if not self._finish_all:
            for arguments in zip(keys, states, strict=True):
                self._emit(self._reducer.finish, arguments)
            return
        rows: list[tuple[Any, ...]] = []
        try:
            rows += self._finish_all(keys, states) if keys else ()
        except (Exception, SystemExit) as error:
            raise failure(self._reducer, _on_key(keys[len(rows)]), error) from error
        texts = self._emitter.plain_rows(rows)
        if texts is None:
            for key, row in zip(keys, rows, strict=True):
                self._emit(lambda key, row: row, (key, row))
        else:
            self._rows += texts
            self._flush()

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
