"""Turn the name of a log format, as a user or a dataset gives it, into an importer, and back."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from mrcore.errors import MRError, UsageError, WrongFormat, unknown
from mrcore.model.declaration import instance_of
from mrcore.model.importer import SHARED_OPTIONS, Format, Importer, Preset, Unparsable
from mrcore.registry.loading import Entry, Registry
from mrcore.streaming.tally import UNPARSABLE, TaskFailure

_LONGEST_TRIED = 100_000
# These say how to read a record's time from its fields, so they apply to stored records too.
_TIME_OPTIONS = ("time_field", "time_format", "timezone")


def resolve(declared: object, encoding: str | None, registry: Registry) -> Format:
    """Return the format of a SPEC, a format file, an importer or its class, with its wrapper."""
    if isinstance(declared, os.PathLike):
        declared = registry.find(os.fspath(declared), "importer").component()
    if isinstance(declared, str):
        from mrcore.registry.specs import parse_spec

        declared = parse_spec(declared, "importer", registry)
    format = Format.of(instance_of(Importer, declared))
    if encoding:
        encoded = Format.of(format.importer(**{**format.options, "encoding": encoding}))
        format = encoded._replace(preset=format.preset)
    name = format.unwraps
    if not name:
        return format
    named = registry.named("importer", name.rpartition(":")[2])
    if not any(entry.component.payload for entry in named):
        wrappers = [entry.name for entry in registry.entries("importer") if entry.component.payload]
        raise UsageError(unknown("wrapper", name, wrappers))
    return format._replace(wrapper=resolve(name, None, registry))


def to_schema(format: Format, registry: Registry) -> dict[str, Any]:
    """Return a format as a dataset's manifest stores it."""
    entry = next(
        entry
        for entry in registry.named("importer", format.importer.name)
        if entry.component is format.importer
    )
    # An option that is not in use is left out, so that an earlier release can make the importer.
    options = {k: v for k, v in format.options.items() if v != "" or k not in SHARED_OPTIONS}
    stored = {"name": entry.name, "distribution": entry.plugin.distribution, "options": options}
    return {**stored, "aliases": format.preset.aliases} if format.preset.aliases else stored


def from_schema(registry: Registry, stored: dict[str, Any]) -> Format | None:
    """Return the format that a manifest names, or None if it is not installed."""
    preset = Preset(aliases=stored.get("aliases") or {})
    if not stored["name"]:
        return Format.of(Importer(**stored["options"]))._replace(preset=preset)
    name = ":".join(filter(None, (stored.get("distribution"), stored["name"])))
    try:
        importer = registry.find(name, "importer").component
        return Format.of(importer(**stored.get("options") or {}))._replace(preset=preset)
    except (UsageError, TypeError):
        registry.say(
            f"note: the dataset's importer, {name}, is not installed, nor are its derived fields"
        )
        return None


def apply_options(
    format: Format, stored: dict[str, Any] | None
) -> tuple[dict[str, Any] | None, list[str]]:
    """Lay the options that the user gave over those of the importer that wrote a dataset.

    Return that importer as a manifest would store it, and the options that come too late to apply.
    """
    kept = (stored or {}).get("options") or {}
    declared = {field.alias: field for field in attrs.fields(format.importer)}
    changed = {
        name: value
        for name, value in format.options.items()
        if value != declared[name].default and json.dumps(value) != json.dumps(kept.get(name))
    }
    applicable = set(_TIME_OPTIONS)
    if stored and stored["name"] == format.importer.name:
        applicable.update(n for n in changed if declared[n].metadata.get("applies_to_datasets"))
    applied = {name: value for name, value in changed.items() if name in applicable}
    ignored = [f"{name}={value!r}" for name, value in changed.items() if name not in applied]
    if format.preset.aliases:
        aliases = (stored or {}).get("aliases", {}) | format.preset.aliases
        stored = {"name": "", "options": kept, **(stored or {}), "aliases": aliases}
    if not applied:
        return stored, ignored
    # A job's output has no importer, and gets the nameless base class.
    return {"name": "", **(stored or {}), "options": kept | applied}, ignored


@contextlib.contextmanager
def suggesting_others(registry: Registry) -> Iterator[None]:
    """Add the formats that do read the lines to any error about unparsable ones."""
    try:
        yield
    except WrongFormat as error:
        raise MRError(f"{error}{_suggestion(error.lines, registry)}") from None
    except TaskFailure as error:
        if not error.culprit or error.culprit.kind != UNPARSABLE:
            raise
        alike = (
            s for s in error.samples if (s.kind, s.source) == (UNPARSABLE, error.culprit.source)
        )
        raise MRError(f"{error}{_suggestion([s.text for s in alike], registry)}") from None


def log_format_of(line: str, registry: Registry) -> str | None:
    """Return the name of a format that reads a line which was taken for one field, if any does."""
    if " " not in line:
        return None
    # Importers that take their fields from the file would read nearly any text.
    return next(iter(_readers([line], registry, fixed_fields=True)), None)


def _readers(lines: Sequence[str], registry: Registry, fixed_fields: bool = False) -> list[str]:
    """Name the formats that read some lines. A last resort is named only if no other does."""
    found = [e for e in registry.entries("importer") if _reads(e, lines, fixed_fields)]
    specific = [e for e in found if not getattr(e.component, "is_last_resort", False)]
    return [entry.name for entry in specific or found]


def _suggestion(lines: Sequence[str], registry: Registry) -> str:
    lines = [text[:_LONGEST_TRIED].partition("\n")[0] for text in lines]
    names = ", ".join(_readers(lines, registry))
    return f"\nFormats that do read these lines, with no options: {names}." if names else ""


def _reads(entry: Entry, lines: Sequence[str], fixed_fields: bool = False) -> bool:
    """Return whether an importer with no options reads nearly all lines into several fields."""
    try:
        format = Format.of(entry.component())
        names = tuple(format.build().field_names(iter(() if fixed_fields else lines)))
        items = [item for item in format.build(names).read(iter(lines)) if item is not None]
    except Exception:  # It needs options, or these lines are far from its own.
        return False
    # Any text is a table of one column.
    return len(names) > 1 and sum(isinstance(item, Unparsable) for item in items) < len(items) / 4
