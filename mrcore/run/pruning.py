"""The contract of a pruner, which leaves out input that cannot meet a job's conditions."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from mrcore.model.derived import Derived
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.storage.splits import Split
from mrcore.streaming.plan import Step


class Pruner:
    """Knows something of a file's records without reading it, from its manifest or its path."""

    name: ClassVar[str]

    def prune(self, step: Step, splits: Sequence[Split], reporter: Reporter) -> list[Split]:
        """Return the splits, or the pieces of them, that may hold records which the step takes."""
        return list(splits)

    def path_fields(self, paths: Sequence[str]) -> Callable[[], Sequence[Derived]]:
        """Return a function that pickles, and gives the derived fields that these paths hold."""
        return tuple


def prune_splits(
    step: Step, splits: Sequence[Split], registry: Registry, reporter: Reporter
) -> list[Split]:
    """Pass the splits through every pruner. No plugin is loaded where none could help."""
    has_conditions = any(check.filters for bound in step.mappers for check in bound.checks)
    has_encoded_spans = any(s.part and s.part.spans and not s.is_plain for s in splits)
    if has_conditions or has_encoded_spans:
        for entry in registry.entries("pruner"):
            splits = entry.component().prune(step, splits, reporter)
    return list(splits)
