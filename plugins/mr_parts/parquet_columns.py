"""The types of Parquet columns, and how a part's values become again the texts that were written.

Each task chooses types from its own records, by the rules of `ColumnProfile`. `merged_options` then
finds those of the whole dataset.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, NamedTuple

from mrcore import MISSING, encode, format_number, unique_names
from mrcore.model.column_types import DOUBLE_DIGITS, ColumnProfile
from mrcore.seams import Manifest

# The last column. For each cell of a row whose text its type would lose, it has the column's
# position, a TAB and the cell's bytes; all joined by TABs.
EXACT = "_mr_exact"
# The key in `part_options` of the columns whose first values will decide their type.
_UNTYPED = "untyped"
# What readers of format version 2 know.
_OLD_TYPES = ("text", "int", "float")
# The kinds of values that an existing column of each type is known to fit.
_KINDS_FITTED = {
    "int": ["int", "number"],
    "float": ["number", "float"],
    "decimal": ["number"],
    "datetime": ["datetime", "instant"],
}
_INT_DIGITS = 18
_STYLES_SAMPLED = 1000


class ColumnFormat(NamedTuple):
    """A column's type, and how its values were written as text."""

    # As `ColumnProfile.storage_type` gives it.
    type: str = "text"
    # The text of a null.
    missing: str = ""
    # float: the number of decimals, or None for as few as it takes. bool: the text of true.
    # datetime and instant: what follows the date. decimal: the digits before and after the point.
    style: Any = None

    def text(self, value: Any) -> str:
        """Return the text of a value that pyarrow gives."""
        if value is None:
            return self.missing
        if self.type == "float":
            return (
                repr(value).removesuffix(".0") if self.style is None else f"{value:.{self.style}f}"
            )
        if self.type == "decimal":
            return format_number(value)
        if self.type == "bool":
            return str(value) if self.style == "True" else str(value).lower()
        if isinstance(value, datetime):
            value = value.astimezone(timezone.utc) if value.tzinfo else value
            return str(value.isoformat(self.style or " "))
        return str(value)


def formats_of(options: Mapping[str, Any] | None) -> list[ColumnFormat]:
    """Return the columns' formats from a manifest's `part_options`."""
    return [ColumnFormat(*each) for each in (options or {})["columns"]]


class ColumnStats:
    """What was seen of a column: the types that it fits, and how its values are written."""

    def __init__(self, declared: str | None) -> None:
        self.profile = ColumnProfile(declared)
        self.missing = Counter[str]()
        self.styles: set[int | str] = set()

    def add(self, counts: Mapping[str, int]) -> None:
        """Take in some distinct texts of the column, and how often each occurs."""
        self.profile.add(counts)
        self.missing.update({text: counts[text] for text in MISSING if text in counts})
        kind = self.profile.kind
        sample = [text for text in list(counts)[:_STYLES_SAMPLED] if text not in MISSING]
        if kind == "bool":
            self.styles.update("True" if text[0].isupper() else "true" for text in sample)
        elif kind in ("datetime", "instant"):
            self.styles.update(text[10] for text in sample)
        elif kind in ("int", "number", "float"):
            self.styles.update(len(text.partition(".")[2]) for text in sample)

    def merge(self, other: "ColumnStats") -> None:
        self.profile.merge(other.profile)
        self.missing.update(other.missing)
        self.styles |= other.styles

    def chosen(self, earlier: ColumnFormat | None) -> ColumnFormat:
        """Return the column's format. That of `earlier` parts stays if the values fit its type."""
        profile = ColumnProfile(self.profile.declared)
        profile.merge(self.profile)
        if earlier:
            profile.merge(_profile_of(earlier))
        type = profile.storage_type
        if earlier and earlier.type == "int" and "int" in profile.fitting:
            type = "int"
        elif earlier and earlier.type == "float" and type == "decimal":
            # The scale that the earlier values would need is not known.
            type = "float" if profile.whole_digits <= DOUBLE_DIGITS else "text"
        missing = max(MISSING, key=self.missing.__getitem__)
        if type == "decimal":
            missing = earlier.missing if earlier else missing
            return ColumnFormat(type, missing, [profile.whole_digits, profile.scale])
        if earlier and earlier.type == type:
            return earlier
        if type == "text":
            return ColumnFormat()
        has_style = type != "int" and len(self.styles) == 1 and not earlier
        return ColumnFormat(type, missing, next(iter(self.styles)) if has_style else None)


def _profile_of(column: ColumnFormat) -> ColumnProfile:
    """Return what is known of a column's values from its format alone."""
    profile = ColumnProfile()
    profile.fitting = _KINDS_FITTED.get(column.type, [column.type])
    profile.has_values = True
    if column.type == "decimal":
        profile.fits_double = False
        profile.whole_digits, profile.scale = column.style
    elif column.type == "int":
        profile.whole_digits = _INT_DIGITS
    return profile


def options_from(manifest: Manifest, stats: Sequence[ColumnStats], timed: bool) -> dict[str, Any]:
    """Return the `part_options` for records with these columns, added to the manifest's dataset."""
    old = manifest.part_options
    earlier: list[ColumnFormat | None] = [*formats_of(old)] if old else [None] * len(stats)
    for position in (old or {}).get(_UNTYPED, ()):
        if stats[position].profile.has_values:
            earlier[position] = None
    columns = [each.chosen(before) for each, before in zip(stats, earlier, strict=True)]
    options = {**(old or {"time": timed}), "columns": [list(column) for column in columns]}
    options.pop(_UNTYPED, None)
    if untyped := _untyped(manifest, stats):
        options[_UNTYPED] = untyped
    # Spark and DuckDB ignore case. Parts that are added keep the names that the others have.
    if not old and (names := _names_apart_in_case(manifest)) != file_names(manifest, options):
        options["names"] = names
    if any(column.type not in _OLD_TYPES for column in columns):
        options["needs_version"] = 3
    return options


def _untyped(manifest: Manifest, stats: Sequence[ColumnStats]) -> list[int]:
    """Return the columns of a job's partitioned table that are text only for lack of any value."""
    # An older release may append text to an imported dataset, and leave this list as it is.
    if manifest.importer or not manifest.partition:
        return []
    old, keys = manifest.part_options, key_positions(manifest)
    positions = old.get(_UNTYPED, ()) if old else range(len(stats))
    profiles = {i: stats[i].profile for i in positions if i not in keys}
    return [i for i, each in profiles.items() if each.declared is None and not each.has_values]


def merged_options(manifest: Manifest, of_parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the options of a dataset, from those of its parts. New parts have their "stats"."""
    merged = [ColumnStats(manifest.types.get(name)) for name in manifest.columns]
    for options in of_parts:
        for stats, seen in zip(merged, options.get("stats", ()), strict=False):
            stats.merge(seen)
    return options_from(manifest, merged, of_parts[0]["time"])


def can_be_read_with(options: Mapping[str, Any], merged: Mapping[str, Any]) -> bool:
    """Return whether a part has the dataset's types, and gives the same texts with its formats."""
    stats = options.get("stats")
    for i, (own, wanted) in enumerate(zip(formats_of(options), formats_of(merged), strict=True)):
        if stats and not stats[i].missing:
            own = own._replace(missing=wanted.missing)
        if own.type == wanted.type == "decimal":
            own = own._replace(style=[wanted.style[0], own.style[1]])
        if own != wanted:
            return False
    return True


def key_positions(manifest: Manifest) -> dict[int, int]:
    """Return the columns that only the directories' names hold, each with its level."""
    fields = [level["field"] for level in manifest.partition_levels]
    return {i: fields.index(name) for i, name in enumerate(manifest.columns) if name in fields}


def file_names(manifest: Manifest, options: Mapping[str, Any]) -> list[str]:
    """Return what a file calls each of the manifest's columns, then the time, and then `EXACT`."""
    if "names" in options:
        return list(options["names"])
    *names, time, exact = unique_names([*_wanted_names(manifest), "time", EXACT])
    return [*names[: len(manifest.columns)], time, exact]


def _wanted_names(manifest: Manifest) -> list[str]:
    """Return the columns' names as valid Unicode, and then those of derived partition fields."""
    keys = [level["field"] for level in manifest.partition_levels]
    names = dict.fromkeys([*manifest.columns, *keys])
    return [encode(name).decode(errors="backslashreplace") for name in names]


def _names_apart_in_case(manifest: Manifest) -> list[str]:
    """Return `file_names`, with a suffix on each that differs from another only in case."""
    wanted = [*_wanted_names(manifest), "time", EXACT]
    # A directory's name cannot change, so partition fields come first.
    keys = [level["field"] for level in manifest.partition_levels]
    order = sorted(range(len(wanted) - 2), key=lambda i: wanted[i] not in keys)
    order += [len(wanted) - 2, len(wanted) - 1]
    for i, unique in zip(order, unique_names(wanted[i].lower() for i in order), strict=True):
        wanted[i] += unique[len(wanted[i].lower()) :]
    return [*wanted[: len(manifest.columns)], *wanted[-2:]]
