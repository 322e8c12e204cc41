"""Which tasks the native readers serve, and the loop that counts what they read."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any

from mr_arrow.counting import ValueCounter
from mr_arrow.readers import lists
from mrcore.model.derived import FILE, TIME
from mrcore.model.importer import table_delimiter_of
from mrcore.seams import Batch, Layout, Shortcut, Task

Reader = Callable[..., Iterator[Any]]

# Larger blocks spread the cost of each call, until they outgrow the processor's cache.
_BLOCK_SIZE = 512 << 10


class ArrowShortcut(Shortcut):
    """Cuts only the wanted columns, and hands on each distinct record once."""

    name = "arrow"

    def fits(self) -> bool:
        bound = self.step.mappers[0]
        needs = (need for derivation in bound.derivations.values() for need in derivation.needs)
        keys = {*bound.keys, *needs, *(check.key for check in bound.checks)}
        drops_fields = bound.warns_if_wider and bound.wanted[-1] + 1 != len(bound.layout.columns)
        if FILE in keys or drops_fields:
            return False
        return _reader_for(bound.layout, bound.wanted) is not None

    def batches(self, layout: Layout, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
        reader = _reader_for(layout, wanted)
        assert reader is not None
        task.block_size = max(task.block_size, min(_BLOCK_SIZE, task.memory // 64))
        counter: Any
        gives_lists = reader in (lists.read_parsed, lists.read_first_column)
        if gives_lists and len(wanted) == 1 and TIME not in self.step.mappers[0].derivations:
            counter = ValueCounter(wanted[0], self.step, task)
        else:
            from mr_arrow.grouping import Grouper

            counter = Grouper(self.step, task)
        for piece in reader(self.splits, layout, wanted, task):
            if isinstance(piece, Batch):
                yield piece
            else:
                yield from counter.add(piece)
        yield from counter.close()


def _reader_for(layout: Layout, wanted: Sequence[int]) -> Reader | None:
    """Return the reader of an input, by its encoding or by what its importer declares."""
    if not layout.format:
        if layout.parts and not layout.parts.is_text:
            return _native("encoded")
        if wanted[-1] == 0 and len(layout.columns) > 1:
            return lists.read_first_column
        return _native("tsv")
    importer = layout.format.build(layout.columns)
    # The values of a verbatim importer may hold TABs.
    if importer.verbatim or wanted[-1] >= len(layout.columns):
        return None
    return _native("tables") if _is_table(layout) else lists.read_parsed


def _native(module: str) -> Reader:
    """Return a reader that loads pyarrow only when it is called, which the client never does."""
    return lambda *arguments: import_module(f"mr_arrow.readers.{module}").read(*arguments)


def _is_table(layout: Layout) -> bool:
    """Tell whether an input is CSV whose columns are all its importer's own."""
    if not layout.format or layout.format.wrapper:
        return False
    importer = layout.format.build(layout.columns)
    return bool(table_delimiter_of(importer)) and importer.names == layout.columns
