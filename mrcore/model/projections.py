"""What an aggregator needs of the rows of some groups, so that a reader can leave out the rest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from mrcore.model.components import Groups
from mrcore.model.numbers import Number


class Projection(NamedTuple):
    """Some columns of a reducer's input."""

    names: tuple[str, ...]
    # If `Statistics` of the only column will do in place of its rows: the column's converter.
    to_number: Callable[[str], Number] | None = None


class Statistics(Protocol):
    """Aggregates of a column of numbers, one for each group. Missing values are left out."""

    def counts(self) -> Sequence[int]: ...

    def sums(self) -> Sequence[Number]: ...

    def extremes(self, highest: bool) -> Sequence[Number | None]: ...


Projected = Groups | Statistics
