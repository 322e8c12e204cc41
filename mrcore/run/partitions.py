"""--replace-partitions: commit a run's partitions, and keep the others that its output has."""

import os
from collections.abc import Sequence

from mrcore.errors import MRError, UsageError, printable
from mrcore.run.planner import Run
from mrcore.storage.guards import foreign_entries, without_uploads
from mrcore.storage.in_place import attempts
from mrcore.storage.listing import read_manifest, read_records
from mrcore.storage.manifest import PACKED_SUFFIXES, REJECTED, STAGES, Manifest, Part, unpacked_name
from mrcore.storage.splits import Split
from mrcore.storage.stores import Conflict, Replaced, Transaction
from mrcore.storage.uploads import without_tag
from mrcore.storage.writing import PartWriter, reserve_directories, split_of_part
from mrcore.wording import has_option

_PARTITIONS_NAMED = 3


def warn_of_dropped(run: Run, earlier: Manifest | None, written: Manifest) -> None:
    """Warn if the dataset that a run has replaced had partitions which the new one lacks."""
    if not (earlier and earlier.partition):
        return
    if written.partition and _fields(written) != _fields(earlier):
        return  # It was partitioned anew.
    kept = {part.keys for part in written.parts or ()}
    dropped = sorted(
        {os.path.dirname(p.name) for p in earlier.parts or () if p.keys and p.keys not in kept}
    )
    if not dropped:
        return
    names = ", ".join(dropped[:_PARTITIONS_NAMED])
    if len(dropped) > _PARTITIONS_NAMED:
        names += f" and {len(dropped) - _PARTITIONS_NAMED:,} more"
    advice = ""
    if has_option("--replace-partitions"):
        advice = ". With --replace-partitions, a run keeps the partitions that it does not write."
    run.reporter.warn(
        f"{run.outdir} was replaced whole, which dropped its earlier {printable(names)}{advice}"
    )


class PartitionReplacement:
    """Checks that a run's output fits its table, and then commits it there."""

    def __init__(self, run: Run, writer: PartWriter | None) -> None:
        if not run.outdir:
            raise UsageError("--replace-partitions changes a dataset; name it with -o DIR")
        if not (writer and writer.manifest.partition):
            raise UsageError("--replace-partitions needs --partition-by")
        self._run, self._outdir = run, run.outdir
        self._store = run.store(run.outdir)
        self._path = self._store.qualify(run.outdir)
        self._kind = type(writer)
        self._declared = writer.manifest
        # The table's `part_options` when the tasks started.
        self._first_options: dict[str, object] | None = None
        self._encoding = run.settings.parts or run.job.parts or "tsv"

    def check(self) -> Manifest | None:
        """Return the table's manifest, or None if it is new. Refuse one that differs."""
        base = read_manifest(self._store, self._path)
        if base is None:
            entries = foreign_entries(self._store.entries(self._outdir), None)
            foreign = without_uploads(self._store, self._outdir, entries)
            # Another run may have made the table just now.
            base = read_manifest(self._store, self._path) if foreign else None
            if foreign and not base:
                raise MRError(
                    f"{self._outdir} is no dataset, but holds {printable(', '.join(foreign[:3]))},"
                    " which --replace-partitions never deletes. Choose another directory."
                )
        if base and base.importer:
            raise MRError(
                f"{self._outdir} is an imported dataset, whose partitions only `mr import --append`"
                " and `mr prune` may change. Choose another directory."
            )
        difference = base and self._difference(base)
        if difference:
            raise MRError(
                f"{self._outdir} {printable(difference)}, so its partitions cannot be replaced. Run"
                " as it was written, or write a new table."
            )
        return base

    def _difference(self, base: Manifest) -> str | None:
        """Say how a table differs from the run's output, if it does."""
        own = self._declared
        if not base.partition:
            return "is not partitioned"
        if _fields(base) != _fields(own):
            return f"is partitioned by {_fields(base)}, not by {_fields(own)}"
        for stored, given in zip(base.partition_levels, own.partition_levels, strict=True):
            if stored != given:
                options = ", ".join(dict.fromkeys(stored["options"]))
                return f"is partitioned by {stored['field']} as given by {options}, as with --tz"
        if not base.parts:
            return "does not list its parts"
        if base.columns != own.columns:
            return f"has the fields {', '.join(base.columns)}, not {', '.join(own.columns)}"
        for name, kind in own.types.items():
            if base.types.get(name, kind) != kind:
                return f"has {name} as {base.types[name]}, not as {kind}"
        suffix = self._run.registry.part_format(self._encoding).suffix
        name = os.path.basename(without_tag(base.parts[0].name))
        if base.part_format != own.part_format or name.removesuffix(suffix) != name.split(".")[0]:
            return f"has parts such as {name}, which are not those of --parts {self._encoding}"
        return None

    def start(self, transaction: Transaction) -> PartWriter:
        """Return the writer for the run's tasks, which starts from the table's column types."""
        base = self.check()
        self._first_options = _options_of(base)
        if base and self._store.name == "file":
            reserve_directories(transaction.directory, (part.name for part in base.parts or ()))
        return self._writer(self._first_options)

    def commit(self, transaction: Transaction, written: Manifest) -> None:
        """Commit the written partitions on top of the table as it is by now."""
        new = list(written.parts or ())
        uploads = transaction.destination
        assert uploads is not None
        if self._store.name != "file":
            # Uploaded once, however often the commit is tried.
            local = [part for part in new if not uploads.has(part.name)]
            new = [part for part in new if uploads.has(part.name)]
            new += uploads.upload(transaction.directory, local)
        place = uploads.store, uploads.directory
        splits = [
            split_of_part(*place, written, part._replace(options=written.part_options))
            for part in new
        ]
        for is_last in attempts():
            try:
                self._commit_once(transaction, written, splits)
                return
            except (Conflict, Replaced):
                if is_last:
                    raise

    def _commit_once(self, transaction: Transaction, written: Manifest, new: list[Split]) -> None:
        """Commit the new partitions together with the others that the dataset has now."""
        base = self.check()
        earlier = list(base.parts or ()) if base else []
        keys = {_part_of(split).keys for split in new}
        kept = [part for part in earlier if part.keys and part.keys not in keys]
        manifest = written._replace(parts=[_part_of(s)._replace(options=None) for s in new])
        rewritten: list[Part] = []
        if base and kept:
            if keys == {()}:
                # The run has no records. Its one empty part lies in no partition.
                self._run.reporter.warn(f"there are no records, so {self._outdir} keeps all it had")
                if self._store.name == "file":
                    self._store.delete([split.file.path for split in new])
                new = []
            old = [
                split_of_part(self._store, self._path, base, p._replace(options=base.part_options))
                for p in kept
            ]
            manifest, rewritten = self._merge(transaction, base, written, old, new)

        stays = {part.name for part in kept} - {part.name for part in rewritten}
        replaced = [part for part in earlier if part.name not in stays]
        # A user may have compressed a part by hand.
        stems = [unpacked_name(part.name) for part in (*replaced, *rewritten)]
        removed = {stem + suffix for stem in stems for suffix in ("", *PACKED_SUFFIXES)}
        # Rejects and stages are those of the latest run.
        assert transaction.destination is not None
        for folder in (REJECTED, STAGES):
            names = self._store.files_below(f"{self._path}/{folder}")
            removed.update(f"{folder}/{n}" for n in names if not transaction.destination.has(n))
        manifest.seal(transaction.directory)
        transaction.commit_update(base, removed)

    def _merge(
        self,
        transaction: Transaction,
        base: Manifest,
        written: Manifest,
        old: list[Split],
        new: list[Split],
    ) -> tuple[Manifest, list[Part]]:
        """Return the manifest of the old and the new parts, and those whose types were widened."""
        run = self._run
        is_settled = base.part_options in (self._first_options, written.part_options)
        writer = self._writer(written.part_options if is_settled else base.part_options)
        if writer.needs_all_records and base.part_options != written.part_options:
            writer.prepare(read_records([*old, *new], run.registry.part_format))
        elif not is_settled:
            # Another run has changed the table's types since this one began.
            writer.prepare(read_records(new, run.registry.part_format))
        splits = {_part_of(split).name: split for split in (*old, *new)}
        rewritten: list[Part] = []

        def rewrite(parts: list[Part]) -> list[Part]:
            run.reporter.note(f"a column's type has widened; parts to rewrite: {len(parts):,}")
            rewritten.extend(parts)
            directory, memory = transaction.directory, run.settings.memory_bytes
            return [
                p for part in parts for p in writer.rewrite(splits[part.name], directory, memory)
            ]

        manifest = writer.finish(
            list(map(_part_of, splits.values())), transaction.directory, rewrite
        )
        # A type that only some partitions declare does not hold for the table.
        types = {name: kind for name, kind in written.types.items() if name in base.types}
        return manifest._replace(types=types), rewritten

    def _writer(self, options: dict[str, object] | None) -> PartWriter:
        fields = [level["field"] for level in self._declared.partition_levels]
        manifest = self._declared._replace(part_options=options)
        return self._kind(self._run, manifest, self._encoding, fields)


def _options_of(manifest: Manifest | None) -> dict[str, object] | None:
    """Return a table's `part_options`. Those of an empty one were chosen from no values."""
    parts: Sequence[Part] = (manifest and manifest.parts) or ()
    return manifest.part_options if manifest and any(part.keys for part in parts) else None


def _part_of(split: Split) -> Part:
    assert split.part is not None
    return split.part


def _fields(manifest: Manifest) -> str:
    return " and ".join(level["field"] for level in manifest.partition_levels)
