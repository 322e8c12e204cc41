"""Check that a combinable reducer or an aggregator has one result however it is merged."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

from mrcore.errors import MRError, UsageError
from mrcore.model import wire
from mrcore.model.components import Aggregator, Emitted, Reducer, is_combinable
from mrcore.model.declaration import Stage, instance_of
from mrcore.model.records import Fields, Names, Record
from mrcore.run.binding import bind_job
from mrcore.run.sources import Source
from mrcore.shipping.serializing import copy_of
from mrcore.streaming.emitting import Emitter, fatal_errors
from mrcore.streaming.map_task import run_map
from mrcore.streaming.parsing import Text
from mrcore.streaming.plan import Layout, Step
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.reading import Lines
from mrcore.streaming.reduce_task import run_reduce
from mrcore.streaming.shuffle import Shuffle, read_states
from mrcore.testing.records import Records, tabulate

_MOST_PARTS = 5
_MOST_ROWS_SHOWN = 12


def check_combinable(
    reducer_or_aggregator: Reducer | Aggregator | type[Reducer] | type[Aggregator],
    records: Records,
    names: Sequence[str] | None = None,
    *,
    seed: int = 0,
    rounds: int = 50,
) -> None:
    """Raise AssertionError if the result depends on how the records are ordered, split and merged.

    Every other round repeats some records, to hold `times` against repeated calls of `add`.
    An aggregator gets all the records as one group. A combinable `final` is checked too.
    """
    given = reducer_or_aggregator
    aggregates = issubclass(given if isinstance(given, type) else type(given), Aggregator)
    subject = instance_of(Aggregator, given) if aggregates else instance_of(Reducer, given)
    owner = type(subject).__name__
    reducer = _Aggregation(subject) if isinstance(subject, Aggregator) else subject
    if not is_combinable(reducer):
        raise UsageError(f"{owner} has reduce(), so it is never combined; test it with run_reducer")
    names, lines = tabulate(records, names, subject)
    if not lines:
        return
    if not names:
        raise UsageError("lines have no names; give `names`, or tuples in their place")
    for step in bind_job([Stage(None, reducer)], [Source(Layout(names))], 1):
        if not (step.reduction and step.reduction.combines and lines):
            return
        title = owner if step.number == 1 else f"the `final` of {owner}"
        lines = _check_step(step, lines, title, random.Random(seed), rounds)


def _check_step(
    step: Step, lines: list[bytes], title: str, rng: random.Random, rounds: int
) -> list[bytes]:
    """Return the step's output, once every round agrees with a single pass."""
    inputs = [lines, lines + rng.choices(lines, k=len(lines)) + [rng.choice(lines)] * 2]
    expected = [_finish(step, _fold(step, each, singly=True)) for each in inputs]
    for round in range(rounds):
        records, wanted = inputs[round % 2], expected[round % 2]
        parts = _split(records, rng)
        tree = _merge_tree(len(parts), rng)
        try:
            found = _finish(step, _merged(step, tree, [_fold(step, part) for part in parts]))
            if found == wanted:
                continue
            outcome = _shown(_differing(found, wanted))
        except MRError as error:
            found, outcome = [], str(error)
        report = [
            f"the result of {title} depends on how its input is ordered, split and merged",
            f"in one pass: {_shown(_differing(wanted, found))}",
            f"in parts:    {outcome}",
            *(f"  part{i} = {_shown(part)}" for i, part in enumerate(parts)),
            f"  merged as {tree}",
            "One pass calls add() once for each record; in a part, equal records share a call"
            " if add() takes `times`.",
        ]
        raise AssertionError("\n".join(report))
    return expected[0]


def _split(lines: list[bytes], rng: random.Random) -> list[list[bytes]]:
    """Shuffle the lines, and cut them into a few parts."""
    lines = rng.sample(lines, len(lines))
    cuts = sorted(rng.sample(range(1, len(lines)), rng.randrange(min(len(lines), _MOST_PARTS))))
    return [lines[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


class _Merge(NamedTuple):
    """A call of `merge`. Each side is another, the number of a part, or None for `start()`."""

    a: "_Merge | int | None"
    b: "_Merge | int | None"

    def __str__(self) -> str:
        return f"merge({_side_text(self.a)}, {_side_text(self.b)})"


def _side_text(side: _Merge | int | None) -> str:
    if side is None:
        return "start()"
    return f"part{side}" if isinstance(side, int) else str(side)


def _merge_tree(parts: int, rng: random.Random) -> _Merge:
    """Return a random way to merge the parts, with up to two empty states among them."""
    empties = rng.randrange(1 if parts == 1 else 0, 3)
    nodes: list[Any] = [*range(parts), *[None] * empties]
    while len(nodes) > 1:
        rng.shuffle(nodes)
        nodes.append(_Merge(nodes.pop(), nodes.pop()))
    tree: _Merge = nodes[0]
    return tree


def _fold(step: Step, lines: list[bytes], singly: bool = False) -> list[str]:
    """Run a map task, and return the lines of states that it writes."""
    step = copy_of(step)
    blocks: list[bytes] = []
    if singly:
        assert step.reduction is not None
        reducer: Any = step.reduction.reducer
        add = reducer.add
        # With no `times` in its signature, it is called once for each record.
        reducer.add = lambda state, record: add(state, record)
    run_map(step, [Lines(Text("records", [b"".join(lines)]))], blocks.append, RecordReader().task)
    return wire.split_lines(b"".join(blocks))


def _merged(step: Step, tree: _Merge, parts: list[list[str]]) -> list[str]:
    """Merge each key's states in the order of the tree, and return the lines of the results."""
    step = copy_of(step)
    assert step.reduction is not None
    reducer, shuffle = step.reduction.reducer, Shuffle(step)
    groups: dict[str, dict[int, str]] = {}
    for number, lines in enumerate(parts):
        for key, tab, state in (line.rpartition("\t") for line in lines):
            groups.setdefault(key + tab, {})[number] = state

    def state_of(key: str, node: _Merge | int | None) -> str:
        if isinstance(node, _Merge):
            state = reducer.merge(*read_states([state_of(key, side) for side in node]))
        elif node is not None and node in groups[key]:
            return groups[key][node]
        else:
            state = reducer.start()
        return shuffle.state_lines([b""], [state])[:-1].decode()

    task = RecordReader().task
    task.attach(reducer, step.emits)
    emitter = Emitter(step.reduction, task.tally)
    with fatal_errors(reducer, "while merging"):
        emitter.discard(reducer.begin())
        merged = [key + state_of(key, tree) for key in groups]
        emitter.discard(reducer.end())
    return merged


def _finish(step: Step, states: list[str]) -> list[bytes]:
    """Run a reduce task, and return the lines that it writes."""
    shuffled = sorted(wire.encode(line + "\n") for line in states)
    blocks: list[bytes] = []
    run_reduce(
        copy_of(step), [b"".join(shuffled)] if shuffled else [], blocks.append, RecordReader().task
    )
    return b"".join(blocks).splitlines(keepends=True)


def _differing(lines: list[bytes], others: list[bytes]) -> list[bytes]:
    """Return the lines to show: of a long result, only those that the other lacks."""
    lacking = [line for line in lines if line not in others]
    return lacking if lacking and len(lines) > _MOST_ROWS_SHOWN else lines


def _shown(lines: list[bytes]) -> str:
    rows = [tuple(wire.decode(line[:-1]).split("\t")) for line in lines[:_MOST_ROWS_SHOWN]]
    return f"{rows}" + (f" and {len(lines) - len(rows)} more" if len(lines) > len(rows) else "")


class _Aggregation(Reducer):
    """Applies an aggregator to the whole input."""

    key_fields = 0

    def __init__(self, aggregator: Aggregator) -> None:
        self.aggregator: Any = aggregator

    def bind(self, input_names: Names) -> Sequence[str]:
        self.aggregator.bind(input_names)
        return ("value",)

    @property
    def views(self) -> list[Fields]:  # type: ignore[override]
        return [self.aggregator.fields]

    @property
    def takes_times(self) -> bool:
        return super().takes_times and bool(self.aggregator.takes_times)

    def start(self) -> Any:
        return self.aggregator.start()

    def add(self, state: Any, record: list[Record], times: int = 1) -> Any:
        if times == 1:
            return self.aggregator.add(state, record[0])
        return self.aggregator.add(state, record[0], times)

    def merge(self, a: Any, b: Any) -> Any:
        return self.aggregator.merge(a, b)

    def finish(self, key: Any, state: Any) -> Emitted:
        return (self.aggregator.finish(key, state),)
