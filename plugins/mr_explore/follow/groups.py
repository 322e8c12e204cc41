"""The groups of a followed question: one state for each key, and the rows that they give."""

from collections.abc import Iterable, Sequence

from mrcore import decode
from mrcore.model import wire
from mrcore.seams import Step, Task, Text
from mrcore.streaming.emitting import fatal_errors
from mrcore.streaming.map_task import run_map
from mrcore.streaming.reading import Lines
from mrcore.streaming.reduce_task import run_reduce
from mrcore.streaming.shuffle import Shuffle, read_states


class Groups:
    """Merges the states that map tasks write, as a reduce task would, but keeps them open.

    A key is the start of a shuffle line: the key's fields, each with a TAB after it.
    """

    def __init__(self, step: Step) -> None:
        assert step.reduction is not None
        self._reducer = step.reduction.reducer
        self._shuffle = Shuffle(step)
        self.states: dict[bytes, object] = {}

    def add(self, key: bytes, encoded: bytes) -> None:
        (state,) = read_states([decode(encoded)])
        if key in self.states:
            with fatal_errors(self._reducer, "while combining"):
                state = self._reducer.merge(self.states[key], state)
        self.states[key] = state

    def lines(self, keys: Sequence[bytes]) -> bytes:
        """Return the shuffle lines of some groups. They are copies, which a reducer may change."""
        return self._shuffle.state_lines(keys, [self.states[key] for key in keys])


def keyed_states(blocks: Iterable[bytes]) -> Iterable[tuple[bytes, bytes]]:
    """Yield the key and the encoded state of each line that a combiner wrote."""
    for block in blocks:
        for line in block.split(b"\n")[:-1]:
            key, tab, state = line.rpartition(b"\t")
            yield key + tab, state


def finish(plan: Sequence[Step], shuffled: bytes, task: Task) -> list[list[str]]:
    """Reduce the first step's shuffle lines, run the later steps, and return the answer's rows."""
    lines = shuffled
    for step in plan:
        if step is not plan[0]:
            mapped: list[bytes] = []
            text = Text(f"the output of stage {step.number - 1}", [lines] if lines else [])
            run_map(step, [Lines(text)], mapped.append, task)
            lines = b"".join(mapped)
        if step.reduction and lines:
            in_order = b"\n".join(sorted(lines.split(b"\n")[:-1])) + b"\n"
            reduced: list[bytes] = []
            run_reduce(step, [in_order], reduced.append, task)
            lines = b"".join(reduced)
    return [line.split("\t") for line in wire.split_lines(lines)]
