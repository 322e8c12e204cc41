"""Check that an append uses the format, options and encoding of the dataset's first import."""

import json
from collections.abc import Mapping
from typing import Any

import attrs

from mr_ingest.dataset.existing import ExistingDataset
from mrcore import Importer, MRError, UsageError
from mrcore.cli import component_class, say
from mrcore.seams import Manifest, Run

# An importer with this varying option is told the time that a new file follows.
AFTER = "after"


def varying_options(importer: Importer) -> dict[str, Any]:
    """Return the options that may differ from one log to the next, such as syslog's year."""
    fields = attrs.fields(type(importer))
    return {f.alias: getattr(importer, f.name) for f in fields if f.metadata.get("varies")}


def as_stored(kind: type[Importer], manifest: Manifest, **changes: Any) -> Importer:
    """Build the importer with the dataset's options, and the defaults of any others."""
    assert manifest.importer is not None
    try:
        return kind(**{**(manifest.importer.get("options") or {}), **changes})
    except TypeError as error:
        raise UsageError(f"{kind.name} cannot be made as the dataset has it: {error}") from None


def in_place_of_detection(importer: Importer, manifest: Manifest) -> Importer:
    """Replace `auto` with the dataset's format, since a few new lines are little to go by."""
    if type(importer).choose is Importer.choose:
        return importer
    given = attrs.asdict(importer, filter=lambda field, value: value != field.default)
    assert manifest.importer is not None
    name = filter(None, (manifest.importer.get("distribution"), manifest.importer["name"]))
    stored = as_stored(component_class(":".join(name), "importer"), manifest, **given)
    say(f"format: {stored.name}, as the dataset has it")
    return stored


def refuse_other_format(importer: Importer, old: ExistingDataset) -> None:
    """Raise an error unless the importer and its fixed options are the dataset's."""
    assert old.manifest.importer is not None
    name, stored = old.manifest.importer["name"], old.manifest.importer.get("options") or {}
    same = name == importer.name and _fixed(importer) == _fixed(
        as_stored(type(importer), old.manifest)
    )
    if not same:
        raise MRError(
            f"{old.directory} was imported as {name} with the options {stored}."
            " Append with the same, or import into a new directory."
        )


def _fixed(importer: Importer) -> Any:
    """Return the options that may not vary, as they would be read back from JSON."""
    fields = (f for f in attrs.fields(type(importer)) if f.init and not f.metadata.get("varies"))
    return json.loads(json.dumps({f.name: getattr(importer, f.name) for f in fields}, default=repr))


def unrecorded(options: Mapping[str, Any], old: ExistingDataset) -> MRError:
    """Return the error for a varying option that the dataset has no hidden column for."""
    return MRError(
        f"{old.directory} was imported with {dict(options)}, and has no room to record another"
        " value for these lines. Append with the same, or import into a new directory."
    )


def storage_of(run: Run, old: ExistingDataset | None) -> tuple[str, tuple[str, ...]]:
    """Return the values of --parts and --partition-by, which an append need not give again."""
    encoding, given = run.settings.parts, run.settings.partition_by
    fields = (given,) if isinstance(given, str) else tuple(given or ())
    if not (old and old.ledger):
        return encoding or "tsv", fields
    stored = tuple(level["field"] for level in old.manifest.partition_levels)
    if encoding not in (None, old.ledger.parts) or fields not in ((), stored):
        flags = " ".join(f"--partition-by {field}" for field in stored) or "no --partition-by"
        raise MRError(
            f"{old.directory} was written with --parts {old.ledger.parts} and {flags}. Append with"
            " the same, or import into a new directory."
        )
    return old.ledger.parts, stored


def refuse_other_partitions(manifest: Manifest, old: ExistingDataset) -> None:
    """Raise an error if a partition field would mean something else, as a day in another zone."""
    for stored, given in zip(old.manifest.partition_levels, manifest.partition_levels, strict=True):
        if stored != given:
            raise MRError(
                f"{old.directory} is partitioned by {stored['field']} as given by"
                f" {', '.join(dict.fromkeys(stored['options']))}. Append with that --tz, or"
                " whichever option the field depends on."
            )
