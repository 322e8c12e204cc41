"""Fold whole columns into an aggregator's states: the fast path beside its `add`."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from mr_predefined.columns import RowStatistics
from mr_predefined.conditional import Conditional, meeting
from mrcore import Aggregator, Groups, MRError, batched
from mrcore.model.components import batch_method
from mrcore.model.numbers import quantity
from mrcore.model.projections import Projected, Projection, Statistics

# A subclass that overrides one of these does not inherit a `@batched` method.
_PLAIN_METHODS = ("start", "add", "merge", "value", "candidate")

# What an aggregator needs of some groups, and the function from that to their states.
Fold = tuple[Projection, Callable[[Projected], Sequence[Any] | None]]


def fold_of(aggregator: Aggregator, names: tuple[str, ...], is_formatted: bool) -> Fold | None:
    """Return an aggregator's fast path beside `add`, for rows that have these columns.

    A reader's own `Statistics` may give 3.000 for 3. So they are asked for only if a state
    `is_formatted` by a predefined `finish`, and no other code sees it.
    """
    method = _batch_method_of(aggregator)
    if method is None:
        return None
    reads_lines = getattr(aggregator, "_mr_reads_lines", False)
    projection = Projection(names if reads_lines else tuple(aggregator.fields))
    from_statistics: Any = getattr(method, "from_statistics", None)
    if is_formatted and from_statistics and aggregator.fields == {projection.names[0]: quantity}:
        projection = projection._replace(to_number=quantity)

    def fold(groups: Projected) -> Sequence[Any] | None:
        if not isinstance(groups, Groups):
            return list(from_statistics(aggregator, groups))
        states: Sequence[Any] | None = method(groups)
        if states is not None and len(states) != groups.size:
            name = type(aggregator).__name__
            raise MRError(f"{name} gave {len(states)} states for {groups.size} groups")
        return states

    return projection, fold


def batched_statistics(
    from_statistics: Callable[[Any, Statistics], Sequence[Any]],
) -> Callable[[Any, Groups], Sequence[Any]]:
    """Make a `@batched` method of one that needs only the `Statistics` of a field."""

    @batched
    def from_rows(self: Conditional, groups: Groups) -> Sequence[Any]:
        return from_statistics(self, RowStatistics(groups, self._values(groups)))

    vars(from_rows)["from_statistics"] = from_statistics
    return from_rows


def _batch_method_of(aggregator: Aggregator) -> Callable[[Groups], Any] | None:
    """Return an aggregator's `@batched` method, restricted by its `where` as `add` is."""
    if not (isinstance(aggregator, Conditional) and aggregator.add == aggregator._add_if_met):
        return batch_method(aggregator, *_PLAIN_METHODS)
    unrestricted = copy.copy(aggregator)
    del unrestricted.add
    method = batch_method(unrestricted, *_PLAIN_METHODS)
    if method is None:
        return None
    return lambda groups: method(meeting(groups, aggregator._placed))
