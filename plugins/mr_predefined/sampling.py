"""Random samples that do not depend on how the work is divided."""

import heapq
import os
from collections.abc import Sequence
from typing import Any

from mr_predefined.arguments import whole_number
from mr_predefined.hashing import priorities
from mr_predefined.ranking import Candidates, MinReduce
from mrcore import Emitted, Names, Record, Reducer, unique_names
from mrcore.model import true_text


@true_text.takes_marked
class _LowestPriorities(MinReduce):
    """Keeps the records that drew the lowest priorities, and drops that field."""

    def bind(self, input_names: Names) -> Sequence[str]:
        return super().bind(input_names)[:1]

    def finish(self, key: Any, state: Candidates) -> Emitted:
        return [row[:1] for _, _, row in self._best(state)]


@true_text.takes_marked
class SampleReduce(Reducer):
    """Emit the first field of `sample_size` records of the whole job, each equally likely.

    A seed gives the same sample on every engine.

    Example: mr run --map 'PickMap("path")' --reduce 'SampleReduce(5, seed=1)' -i logs
    """

    def __init__(self, sample_size: int, seed: int | str | None = None) -> None:
        self.sample_size = whole_number("sample_size", sample_size, 1)
        self.seed = seed
        self.final = _LowestPriorities(sample_size, overall=True)

    def bind(self, input_names: Names) -> Sequence[str]:
        if self.seed is None:
            self.seed = os.urandom(16).hex()
        self.fields = input_names[:1]
        return unique_names([input_names[0], "priority"])

    def start(self) -> int:
        return 0

    def add(self, state: int, record: Record, times: int = 1) -> int:
        return state + times

    def merge(self, a: int, b: int) -> int:
        return a + b

    def finish(self, key: str, state: int) -> Emitted:
        lowest = heapq.nsmallest(self.sample_size, priorities(self.seed, key, state))
        return [(key, priority) for priority in lowest]
