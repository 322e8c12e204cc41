"""The contract of a pruner, which leaves out input that cannot meet a job's conditions."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import attrs

from mrcore.model.conditions import Condition
from mrcore.model.derived import Derived
from mrcore.registry.loading import Registry
from mrcore.reporter import Message, Reporter
from mrcore.run.sources import Listed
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
        for pruner in registry.components("pruner"):
            splits = pruner().prune(step, splits, reporter)
    return list(splits)


def excluded_by_path(
    inputs: Sequence[Listed], conditions: Sequence[Condition], registry: Registry
) -> list[Split]:
    """Return the raw remote files whose paths have a field that fails a condition of that name.

    Each input keeps one file at least, to tell its format.
    """
    simple = [condition for condition in conditions if type(condition) is Condition]
    excluded: list[Split] = []
    for listed in inputs:
        raw = [s for s in listed.splits if not (s.manifest or s.is_pipe or s.store.name == "file")]
        if not (raw and simple):
            continue
        paths = [split.file.path for split in raw]
        pruners = [pruner() for pruner in registry.components("pruner")]
        fields = {field.name: field for each in pruners for field in each.path_fields(paths)()}
        tests = [(fields[c.field].function, c.test()) for c in simple if c.field in fields]
        failing = [s for s in raw if not all(test(value(s.file.path)) for value, test in tests)]
        excluded += failing[1:] if len(failing) == len(raw) else failing
    return excluded


def all_are_pruned(step: Step, splits: Sequence[Split], registry: Registry) -> bool:
    """Return whether a step would read none of the splits, whichever source they were of."""
    candidates = [
        attrs.evolve(split, source=source)
        for source in range(len(step.mappers))
        for split in splits
    ]
    return not prune_splits(step, candidates, registry, _Silent())


class _Silent(Reporter):
    """Says nothing."""

    def log(self, message: Message) -> None:
        pass
