"""Field names: as an option, made unique, and matched between a file and its dataset."""

from collections.abc import Iterable, Sequence

from mrcore import UsageError, unique_names

CR_HINT = r"lines end in CR alone; convert them with tr '\r' '\n'"

_LINE_BREAKS_AND_TABS = str.maketrans("\t\r\n", "   ")


def field_list(value: str | Sequence[str]) -> tuple[str, ...]:
    """Convert a `fields` option: `"a,b"` or a list of names."""
    if not value:
        return ()
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",")]
    if not isinstance(value, list | tuple) or not all(isinstance(name, str) for name in value):
        raise UsageError(f"fields must be names, as in 'a,b', not {value!r}")
    if column_names(value) != tuple(value):
        raise UsageError(f"fields must be distinct names on one line, none empty: {list(value)}")
    return tuple(value)


def column_names(header: Iterable[str]) -> tuple[str, ...]:
    """Call a nameless column `field0`, `field1`, ... and add `_2`, `_3`, ... to repeats."""
    return unique_names(
        name.translate(_LINE_BREAKS_AND_TABS) or f"field{index}"
        for index, name in enumerate(header)
    )


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:8]) + (", ..." if names[8:] else "")


class Columns:
    """Arranges the rows under one header as records with the dataset's `names`."""

    def __init__(self, header: Sequence[str], names: Sequence[str]) -> None:
        self.width = len(header)
        self.in_order = list(header) == list(names)
        known = set(names)
        self.dropped = [name for name in header if name not in known]
        self.dropped_note = f"columns that the dataset lacks were dropped: {listed(self.dropped)}"
        position = {name: index for index, name in enumerate(header)}
        self.sources = [position.get(name, -1) for name in names]

    def arrange(self, row: list[str]) -> list[str]:
        if self.in_order:
            return row
        row.append("")
        return [row[source] for source in self.sources]
