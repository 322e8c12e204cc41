"""One run of a job: what was declared, and what follows from it, worked out when first asked."""

import contextlib
import os
import time
from collections.abc import Sequence
from functools import cached_property, partial

from mrcore.errors import MRError, UnknownField, UsageError
from mrcore.model.conditions import Condition
from mrcore.model.declaration import JobSpec, Stage, as_paths, as_tuple
from mrcore.model.importer import Format
from mrcore.model.wire import Write
from mrcore.model.zones import time_zone
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run import formats
from mrcore.run.binding import bind_job
from mrcore.run.catalog import Catalog
from mrcore.run.inputs import inputs_of, output_directory, side_files_of
from mrcore.run.settings import Settings
from mrcore.run.sources import Listed, Source, resolve_sources
from mrcore.run.time_bounds import range_conditions
from mrcore.shipping import jobfile
from mrcore.shipping.tasks import Tasks, job_config, ship
from mrcore.storage.external import describe_external
from mrcore.storage.guards import check_overwrite, refuse_inside_dataset
from mrcore.storage.listing import STDIN, list_splits
from mrcore.storage.splits import PipeStore, Split
from mrcore.storage.stores import Protected, Store, Transaction, scheme_of
from mrcore.streaming.plan import Argument, Plan


class Run:
    """`scheme` is that of the engine's store. `write` takes the output if there is no `outdir`."""

    def __init__(
        self,
        job: JobSpec,
        settings: Settings,
        reporter: Reporter,
        registry: Registry,
        write: Write,
        scheme: str = "file",
    ) -> None:
        self.job, self.settings, self.reporter, self.registry = job, settings, reporter, registry
        self.write, self.scheme, self.started = write, scheme, time.monotonic()
        self.reducers = settings.reducers or job.reducers
        self.properties = {**job.hadoop_options, **settings.properties}
        self.inputs = inputs_of(job, settings)
        self.paths = [os.fspath(entry.path) for entry in self.inputs]
        self.formats = [self._format(entry.format) for entry in self.inputs]
        self.outdir = None if settings.limit else output_directory(settings.outdir, job.outdir)
        self.side_files = side_files_of(job.files, as_paths("files", settings.files))
        self.conditions = _conditions(settings)
        self._stores: dict[type[Store], Store] = {}
        # Checked only once, since on a remote store that takes a while.
        self._is_outside_datasets = False

    def _format(self, declared: object) -> Format | None:
        return (
            formats.resolve(declared, self.settings.encoding, self.registry) if declared else None
        )

    def store(self, path: str | None) -> Store:
        """An engine with a store of its own reads every path through that."""
        scheme = (self.scheme == "file" and path and scheme_of(path)) or self.scheme
        kind = self.registry.find_store(scheme)
        return self._stores.setdefault(kind, self._stores.get(kind) or kind(self.properties))

    @cached_property
    def listed(self) -> list[Listed]:
        for store in {self.store(path) for path in self.paths}:
            store.prefetch([p for p in self.paths if p != STDIN and self.store(p) is store])
        return [
            Listed(self._list(path), format, entry.mapper)
            for path, format, entry in zip(self.paths, self.formats, self.inputs, strict=True)
        ]

    def _list(self, path: str) -> list[Split]:
        splits = list_splits(self.store(path), path, self.reporter.warn)
        return describe_external(
            splits, lambda: [entry.component for entry in self.registry.entries("part_format")]
        )

    @cached_property
    def _bound(self) -> tuple[Plan, list[Source], list[Split]]:
        try:
            bound = self._bind(*self._resolve_sources(self.listed))
        except UnknownField as lack:
            plain = [each for each in self.listed if not each.format and _has_plain(each)]
            if not (plain and self.settings.detect):
                raise
            auto = self._format("auto")
            try:
                found = self._resolve_sources(
                    [e._replace(format=auto) if e in plain else e for e in self.listed]
                )
            except MRError as error:
                raise UsageError(f"{lack}\n{error}") from None
            bound = self._bind(*found)
        for split in bound[2]:
            if isinstance(split.store, PipeStore):
                split.store.buffering = False
        bare = [source.bare_line for source in bound[1] if source.bare_line]
        for warning in formats.forgotten(bare, self.registry):
            self.reporter.warn(warning)
        return bound

    def _resolve_sources(self, listed: list[Listed]) -> tuple[list[Source], list[Split]]:
        tagged = getattr(self.job.stages[0].reducer, "tagged", False)
        return resolve_sources(listed, self.registry, tagged, self.job.raw_names)

    def _bind(
        self, sources: list[Source], splits: list[Split]
    ) -> tuple[Plan, list[Source], list[Split]]:
        return self._plan(self.job.stages, sources), sources, splits

    def _plan(self, stages: Sequence[Stage], sources: list[Source]) -> Plan:
        own = [self.job.derived, partial(tuple, self.settings.derived)]
        catalog = partial(Catalog, registry=self.registry, settings=self.settings, job_fields=own)
        return bind_job(stages, sources, self.reducers, catalog, self.conditions)

    def bind_again(self, stages: Sequence[Stage]) -> Plan:
        """Plan other stages on the same splits."""
        return self._plan(stages, self._bound[1])

    @property
    def plan(self) -> Plan:
        return self._bound[0]

    @property
    def splits(self) -> list[Split]:
        return self._bound[2]

    @cached_property
    def tasks(self) -> Tasks:
        settings = self.settings
        side_files = {**self.side_files, **option_files(self.plan)}
        return Tasks(
            ship(self.plan),
            side_files,
            settings.max_bad,
            settings.memory_bytes,
            settings.limit,
            job_config(self.properties),
        )

    def check_output(self) -> None:
        """Refuse an output directory that would destroy something."""
        self._refuse_dangerous()
        self._check_overwrite()

    def transaction(self, guarded: bool = True) -> contextlib.AbstractContextManager[Transaction]:
        """Unless `guarded`, it may replace any files, as with --force."""
        self._refuse_dangerous()
        check = self._check_overwrite if guarded else lambda: None
        return self.store(self.outdir).transaction(self.outdir, check, self.reporter.say)

    def _refuse_dangerous(self) -> None:
        protected = self._protected()
        if self.outdir:
            self.store(self.outdir).refuse_dangerous(self.outdir, protected)
        if self.outdir and not self._is_outside_datasets:
            refuse_inside_dataset(self.store(self.outdir), self.outdir)
            self._is_outside_datasets = True

    def _check_overwrite(self) -> None:
        if self.outdir and not self.settings.force:
            check_overwrite(self.store(self.outdir), self.outdir)

    def _protected(self) -> Protected:
        """What the output must not replace."""

        def spelt(store: Store, path: str) -> str:
            return path if store.name == "file" else store.qualify(path)

        named = [(self.store(path), path) for path in self.paths if path != STDIN]
        # A glob is not at risk, but what it matches is.
        named = [
            (store, path) for store, path in named if store.name != "file" or os.path.isdir(path)
        ]
        listed = [(split.store, split.file.path) for split in self.splits if not split.is_pipe]
        return [
            *(("an input", spelt(*input)) for input in named + listed),
            *(("the job file", path) for path in (self.job.file, *jobfile.running()) if path),
            *(("a side file", path) for path in self.tasks.side_files.values()),
        ]


def option_files(plan: Plan) -> dict[str, str]:
    """The files that derived fields need, as side files."""
    derivations = (d for step in plan for bound in step.mappers for d in bound.derivations.values())
    needs = (need for derivation in derivations for need in derivation.needs)
    paths = {need.text for need in needs if isinstance(need, Argument) and need.is_file}
    return {path: side_files_of([path], [])[path] for path in paths}


def _has_plain(listed: Listed) -> bool:
    return any(split.manifest is None for split in listed.splits)


def _conditions(settings: Settings) -> list[Condition]:
    """Return the conditions of --since, --until and --where."""
    tz = settings.option("tz") or "UTC"
    time_zone(tz)  # This checks the name, and ships the zone with the job.
    conditions = range_conditions(settings.since, settings.until, tz)
    where = [settings.where] if isinstance(settings.where, Condition) else as_tuple(settings.where)
    return conditions + [c if isinstance(c, Condition) else Condition.parse(c) for c in where]
