"""The reduce task: cut sorted shuffle lines into groups and run the reducer on each."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

from mrcore.errors import MRError, printable
from mrcore.model import wire
from mrcore.model.components import Component, is_passthrough, overrides
from mrcore.model.wire import Row, Write
from mrcore.streaming.codegen import copied_fields, key_reader
from mrcore.streaming.emitting import Emitter, declared_types, failure
from mrcore.streaming.plan import BoundReducer, Step
from mrcore.streaming.shuffle import Shuffle, read_states
from mrcore.streaming.tally import WRITTEN
from mrcore.streaming.task import Task

_END = object()


def is_divisible(reduction: BoundReducer) -> bool:
    """Whether key ranges of one partition may go to separate tasks with no one able to tell."""
    reducer = reduction.reducer
    return (
        reducer.key_fields > 0
        and (reduction.combines or is_passthrough(reducer.reduce))
        and not any(overrides(reducer, Component, method) for method in ("begin", "end"))
    )


def run_reduce(step: Step, blocks: Iterable[bytes], write: Write, task: Task) -> None:
    remaining = iter(blocks)
    if (first := next(remaining, None)) is not None:
        _Reducing(step, write, task).run(chain([first], remaining))


def _on_key(key: object) -> str:
    return f"on the key {printable(repr(key), 200)}"


class _Reducing:
    def __init__(self, step: Step, write: Write, task: Task) -> None:
        assert step.reduction is not None
        self.step, self.reduction, self.write, self.task = step, step.reduction, write, task
        self.reducer = step.reduction.reducer
        self.shuffle = Shuffle(step)
        self.emitter = Emitter(self.reducer, step.emits)
        task.lend_to(self.reducer, step.emits)
        self.as_key = key_reader(self.shuffle.schema, self.shuffle.keys)
        self.rows: list[Row] = []
        self.rows_per_block = 1

    def run(self, blocks: Iterator[bytes]) -> None:
        self._emit(self.reducer.begin, (), "in begin()")
        copied = copied_fields(self.reducer.reduce, self.shuffle.schema, self.step.emits)
        if copied is not None and not self.shuffle.order:
            self._flush()
            self._copy(blocks, copied)
        elif self.reduction.combines:
            self._finish_groups(blocks)
        else:
            self._reduce_groups(blocks)
        self._emit(self.reducer.end, (), "in end()")
        self._flush()

    def _copy(self, blocks: Iterator[bytes], positions: list[int]) -> None:
        for block in blocks:
            if positions != list(range(len(self.step.mapped))):
                rows = (line.split("\t") for line in wire.split_lines(block))
                block = wire.encode(wire.join_rows([row[i] for i in positions] for row in rows))
            self._write(block, block.count(b"\n"))

    def _reduce_groups(self, blocks: Iterator[bytes]) -> None:
        shuffle = self.shuffle
        rows = map(str.split, chain.from_iterable(map(wire.split_lines, blocks)), repeat("\t"))
        key_of: Any = itemgetter(*range(shuffle.keys)) if shuffle.keys else lambda row: ()
        read = shuffle.read_ordered if shuffle.order else shuffle.read
        for key, group in groupby(rows, key_of):
            key = self.as_key(key) if self.as_key else key
            self._emit(self.reducer.reduce, (key, map(read, group)))

    def _finish_groups(self, blocks: Iterator[bytes]) -> None:
        merge, finish, width = self.reducer.merge, self.reducer.finish, len(self.step.emits)
        # A tuple of texts and whole numbers can go into a block as it is.
        plain = set() if declared_types(self.reducer) else {str, int}
        states = chain.from_iterable(map(self._states, blocks))
        key, state = next(states)
        for following, other in chain(states, [(_END, None)]):
            try:
                if following == key:
                    before, state = state, merge(state, other)
                    if state is None and before is not None:
                        raise MRError("merge() must return the state")
                    continue
                result = finish(self.as_key(key) if self.as_key else key, state)
            except (Exception, SystemExit) as error:
                raise failure(self.reducer, _on_key(key), error) from error
            if type(result) is tuple and len(result) == width and {*map(type, result)} <= plain:
                self.rows.append(tuple(map(str, result)))
                if len(self.rows) >= self.rows_per_block:
                    self._flush()
            else:
                self._emit(lambda key, result: result, (key, result))
            key, state = following, other

    def _states(self, block: bytes) -> Iterator[tuple[Any, Any]]:
        cells, width = (
            wire.decode(block).replace("\n", "\t").split("\t")[:-1],
            self.shuffle.keys + 1,
        )
        columns = [cells[position::width] for position in range(width - 1)]
        keys: Iterable[Any] = (
            columns[0] if width == 2 else zip(*columns, strict=True) if columns else repeat(())
        )
        if self.shuffle.key_only and b"\x0b" in block:
            keys = map(self.shuffle.plain_key, keys)
        return zip(keys, read_states(cells[width - 1 :: width]), strict=False)

    def _emit(
        self, method: Callable[..., Any], arguments: tuple[Any, ...], where: str = ""
    ) -> None:
        writing = False
        try:
            for row in self.emitter.rows(method(*arguments)):
                self.rows.append(row)
                if len(self.rows) >= self.rows_per_block:
                    writing = True
                    self._flush()
                    writing = False
        except (Exception, SystemExit) as error:
            if writing:
                raise
            raise failure(self.reducer, where or _on_key(arguments[0]), error) from error

    def _flush(self) -> None:
        if self.rows:
            block = self.task.encode(self.rows, len(self.step.emits))
            self._write(block, len(self.rows))
            # Learn the length of rows, so that long ones do not pile up.
            fitting = wire.BLOCK_SIZE * len(self.rows) // len(block)
            self.rows_per_block = max(1, min(fitting, 2 * len(self.rows), 2000))
            self.rows.clear()

    def _write(self, block: bytes, rows: int) -> None:
        self.task.tally.counts[WRITTEN, self.step.number] += rows
        self.write(block)
