"""From what a user or a dataset calls a log format to the importer, and back."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from mrcore.errors import MRError, UsageError, WrongFormat, unknown
from mrcore.model.declaration import instance_of
from mrcore.model.importer import SHARED_OPTIONS, Format, Importer, Unparsable
from mrcore.registry.loading import Entry, Registry
from mrcore.streaming.tally import UNPARSABLE, TaskFailure

_LONGEST_TRIED = 100_000


def resolve(declared: object, encoding: str | None, registry: Registry) -> Format:
    """`declared` is a SPEC, an importer or an importer class."""
    if isinstance(declared, str):
        from mrcore.registry.specs import parse_spec

        declared = parse_spec(declared, "importer", registry)
    format = Format.of(instance_of(Importer, declared))
    if encoding:
        format = Format.of(format.importer(**{**format.options, "encoding": encoding}))
    if not (name := format.unwraps):
        return format
    wrappers = [entry.name for entry in registry.entries("importer") if entry.component.payload]
    if name.rpartition(":")[2] not in wrappers:
        raise UsageError(unknown("wrapper", name, wrappers))
    return format._replace(wrapper=resolve(name, None, registry))


def to_schema(format: Format, registry: Registry) -> dict[str, Any]:
    entry = next(e for e in registry.entries("importer") if e.component is format.importer)
    # An option that is not in use is left out, so that an earlier release can make the importer.
    options = {k: v for k, v in format.options.items() if v != "" or k not in SHARED_OPTIONS}
    return {"name": entry.name, "distribution": entry.plugin.distribution, "options": options}


def from_schema(registry: Registry, stored: dict[str, Any]) -> Format | None:
    name = ":".join(filter(None, (stored.get("distribution"), stored["name"])))
    try:
        importer = registry.find(name, "importer").component
        return Format.of(importer(**stored.get("options") or {}))
    except (UsageError, TypeError):
        registry.say(
            f"note: the dataset's importer, {name}, is not installed, nor are its derived fields"
        )
        return None


@contextlib.contextmanager
def suggesting_others(registry: Registry) -> Iterator[None]:
    """Add, to an error about unparsable lines, the formats that do read them."""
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


def forgotten(lines: Sequence[str], registry: Registry) -> Iterator[str]:
    """A warning, if lines that are read as one field each look like a log."""
    # Importers that take their fields from the file would read nearly any text.
    entries = registry.entries("importer") if lines else ()
    if names := [e.name for e in entries if _reads(e, lines, fixed_fields=True)]:
        yield f"the input has no TABs, so each line is one field. Did you mean --format {names[0]}?"


def _suggestion(lines: Sequence[str], registry: Registry) -> str:
    lines = [text[:_LONGEST_TRIED].partition("\n")[0] for text in lines]
    names = ", ".join(entry.name for entry in registry.entries("importer") if _reads(entry, lines))
    return f"\nFormats that do read these lines, with no options: {names}." if names else ""


def _reads(entry: Entry, lines: Sequence[str], fixed_fields: bool = False) -> bool:
    try:
        format = Format.of(entry.component())
        names = tuple(format.build().field_names(iter(() if fixed_fields else lines)))
        items = [item for item in format.build(names).read(iter(lines)) if item is not None]
    except Exception:  # It needs options, or these lines are far from its own.
        return False
    # Any text is a table of one column.
    return len(names) > 1 and sum(isinstance(item, Unparsable) for item in items) < len(items) / 4
