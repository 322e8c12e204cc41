"""Plan one run of a job: list its input, bind its stages, and check its output directory."""

import contextlib
import os
import re
import shlex
import time
from collections.abc import Sequence
from functools import cached_property, partial

from mrcore.errors import MRError, UnknownField, UsageError
from mrcore.model.conditions import Condition, conditions_of
from mrcore.model.declaration import JobSpec, Stage, as_paths, as_tuple
from mrcore.model.derived import Derived
from mrcore.model.importer import Format
from mrcore.model.wire import Write
from mrcore.model.zones import time_zone
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run import absent_fields, formats
from mrcore.run.binding import bind_job, named_fields
from mrcore.run.catalog import Catalog, FieldSource
from mrcore.run.detection import Detector
from mrcore.run.inputs import inputs_of, output_directory, side_files_of
from mrcore.run.late_fields import may_have_late_fields, with_late_fields
from mrcore.run.pruning import all_are_pruned, excluded_by_path
from mrcore.run.settings import Settings
from mrcore.run.sources import Listed, Source, Unformatted, resolve_sources
from mrcore.run.time_bounds import range_conditions
from mrcore.shipping import jobfile
from mrcore.shipping.tasks import Tasks, job_config, ship
from mrcore.storage.external import describe_external
from mrcore.storage.guards import check_overwrite, refuse_inside_dataset
from mrcore.storage.listing import STDIN, list_splits
from mrcore.storage.manifest import Manifest
from mrcore.storage.splits import PipeStore, Split
from mrcore.storage.stores import Protected, Store, Transaction, scheme_of
from mrcore.streaming.plan import Argument, Plan


class Run:
    """One run of a job with its settings. Its files, plan and tasks are worked out on first use.

    `scheme` is that of the engine's store. `write` takes the output if there is no `outdir`.
    """

    def __init__(
        self,
        job: JobSpec,
        settings: Settings,
        reporter: Reporter,
        registry: Registry,
        write: Write,
        scheme: str = "file",
    ) -> None:
        self.job = job
        self.settings = settings
        self.reporter = reporter
        self.registry = registry
        self.write = write
        self.scheme = scheme
        self.started = time.monotonic()
        self.reducers = settings.reducers or job.reducers
        self.properties = {**job.hadoop_options, **settings.properties}
        self.inputs = inputs_of(job, settings)
        self.paths = [os.fspath(entry.path) for entry in self.inputs]
        self.formats = [self._format(entry.format) for entry in self.inputs]
        self.outdir = None if settings.limit else output_directory(settings.outdir, job.outdir)
        self.side_files = side_files_of(job.files, as_paths("files", settings.files))
        self.conditions = _conditions(settings)
        self._derived = (*settings.derived, *_let_fields(settings))
        self._warned: set[str] = set()
        self._stores: dict[type[Store], Store] = {}
        # Checked only once, since on a remote store that takes a while.
        self._is_outside_datasets = False
        # The manifest of the dataset that the output replaces, once that has been checked.
        self.replaced: Manifest | None = None
        # The keys of the partitions that --replace-partitions has written.
        self.written_partitions: set[tuple[str, ...]] = set()

    def _format(self, declared: object) -> Format | None:
        if not declared:
            return None
        return formats.resolve(declared, self.settings.encoding, self.registry)

    def store(self, path: str | None) -> Store:
        """Return the store of a path. An engine with a store of its own uses that for all."""
        scheme = self.scheme
        if scheme == "file" and path:
            scheme = scheme_of(path) or scheme
        kind = self.registry.find_store(scheme)
        if kind not in self._stores:
            self._stores[kind] = kind(self.properties)
        return self._stores[kind]

    @cached_property
    def listed(self) -> list[Listed]:
        """The files of each input."""
        for store in {self.store(path) for path in self.paths}:
            store.prefetch([p for p in self.paths if p != STDIN and self.store(p) is store])
        return [
            Listed(self._list(path, format), format, entry.mapper)
            for path, format, entry in zip(self.paths, self.formats, self.inputs, strict=True)
        ]

    def _list(self, path: str, format: Format | None) -> list[Split]:
        splits = list_splits(self.store(path), path, self.reporter.warn)
        # If the files' format is known, none is opened to find out whether it is a table.
        if self.job.raw_names or (format and format.is_binary):
            return splits
        unwanted = set(excluded_by_path([Listed(splits, format)], self.conditions, self.registry))
        return describe_external(
            splits,
            lambda: [entry.component for entry in self.registry.entries("part_format")],
            unwanted,
        )

    @cached_property
    def _bound(self) -> tuple[Plan, list[Source], list[Split]]:
        """The plan, with the sources and the splits that it was bound to."""
        plan, sources, splits = self._bind_unpruned() or self._bind_input(self.listed)
        for split in splits:
            if isinstance(split.store, PipeStore):
                split.store.buffering = False
        if any(source.union_by_name or len(source.files) > 1 for source in sources):
            absent_fields.warn(plan[0], sources, self._named_fields, self.reporter)
        return plan, sources, splits

    def _bind_unpruned(self) -> tuple[Plan, list[Source], list[Split]] | None:
        """Bind without opening the remote files that their paths rule out, if there are any.

        Only the plan tells whether a condition is on a path's field. If not, return None.
        """
        unopened = excluded_by_path(self.listed, self.conditions, self.registry)
        if not unopened:
            return None
        left_out = set(unopened)
        listed = [
            each._replace(splits=[split for split in each.splits if split not in left_out])
            for each in self.listed
        ]
        try:
            plan, sources, splits = self._bind_input(listed)
        except UnknownField:
            return None
        if not all_are_pruned(plan[0], unopened, self.registry):
            return None
        # They stay among the input, which the output must not replace.
        return plan, sources, [*splits, *unopened]

    def _bind_input(self, listed: list[Listed]) -> tuple[Plan, list[Source], list[Split]]:
        """Read files that have no format as plain TSV, unless the setting `detect` finds one."""
        detect = self.settings.detect and any(map(_has_plain, listed))
        sources, splits = self._resolve_sources(listed, "plain")
        try:
            plan = self._plan(self.job.stages, sources)
        except UnknownField as unknown:
            if not detect:
                raise
            try:
                sources, splits = self._resolve_sources(listed, "detect")
            except MRError as error:
                raise UsageError(f"{error}\nAs plain TSV: {unknown}") from None
            return self._plan(self.job.stages, sources), sources, splits

        if detect and self.settings.detect == "always" and not _by_position(self._named_fields):
            sources, splits = self._resolve_sources(listed, "detect_or_plain")
            plan = self._plan(self.job.stages, sources)
        self._suggest_format(sources, splits)
        return plan, sources, splits

    def _suggest_format(self, sources: list[Source], splits: list[Split]) -> None:
        """Say so if input that is read as plain TSV seems to have a format."""
        for split in splits:
            layout, line = sources[split.source].layout, sources[split.source].bare_line
            if layout.named or layout.format or not (split.size or split.is_pipe):
                continue
            name = formats.log_format_of(line, self.registry) if line else None
            if name:
                self.reporter.warn(
                    "the input has no TABs, so each line is one field. "
                    f"Did you mean --format {name}?"
                )
            elif self.settings.detect and not split.is_pipe:
                format = self._detector.guess(split)
                if format:
                    is_counted = self.settings.detect == "always"
                    tell = self.reporter.warn if is_counted else self.reporter.note
                    tell(
                        "the input was read as plain lines, any header among them. "
                        f"For its records, add --format {shlex.quote(str(format))}"
                    )
            return

    @cached_property
    def _named_fields(self) -> set[str]:
        mappers = [entry.mapper or self.job.stages[0].mapper for entry in self.inputs]
        return named_fields(mappers, self.conditions, [*self.job.derived(), *self._derived])

    @property
    def _detector(self) -> Detector:
        encoding, skip = self.settings.encoding, self.settings.skip_unknown
        return Detector(self.registry, self.reporter, encoding, skip, lambda: self._named_fields)

    def _resolve_sources(
        self, listed: list[Listed], unformatted: Unformatted
    ) -> tuple[list[Source], list[Split]]:
        tagged = getattr(self.job.stages[0].reducer, "tagged", False)
        fixed = self.job.raw_names
        sources, splits = resolve_sources(listed, self._detector, unformatted, tagged, fixed)
        if not fixed and any(map(may_have_late_fields, sources)):
            catalog = partial(self._catalog, first=True)
            sources = with_late_fields(
                sources, splits, self._named_fields, catalog, self._required_fields, self._warn
            )
        return sources, splits

    def _required_fields(self, sources: list[Source]) -> set[str]:
        """Return the named fields, less those that the mappers can do without on these sources."""
        try:
            self._plan(self.job.stages, sources)
        except UnknownField:
            return self._named_fields
        return named_fields([], self.conditions, ())

    def _warn(self, message: str) -> None:
        """Give a warning only once, though the input may be resolved twice."""
        if message not in self._warned:
            self._warned.add(message)
            self.reporter.warn(message)

    def _catalog(self, source: Source, first: bool, stage: Stage | None = None) -> Catalog:
        """Return the fields of a source, for the job or else for another first `stage`."""

        def named() -> set[str]:
            return self._named_fields | named_fields([stage.mapper] if stage else [], (), ())

        own: list[FieldSource] = [self.job.derived, partial(tuple, self._derived)]
        return Catalog(source, first, self.registry, self.settings, own, named)

    def _plan(self, stages: Sequence[Stage], sources: list[Source]) -> Plan:
        catalog = partial(self._catalog, stage=stages[0])
        first, *later = bind_job(stages, sources, self.reducers, catalog, self.conditions)
        if self.settings.fail_if_empty and len(self.paths) > 1:
            mappers = tuple(bound._replace(reports_files=True) for bound in first.mappers)
            first = first._replace(mappers=mappers)
        return (first, *later)

    def bind_again(self, stages: Sequence[Stage]) -> Plan:
        """Plan other stages on the same splits."""
        return self._plan(stages, self.sources)

    @property
    def plan(self) -> Plan:
        return self._bound[0]

    @property
    def sources(self) -> list[Source]:
        return self._bound[1]

    @property
    def splits(self) -> list[Split]:
        return self._bound[2]

    @cached_property
    def tasks(self) -> Tasks:
        """What an engine ships to each task: the serialized plan, side files and limits."""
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
        if not self.settings.replace_partitions:
            self._check_overwrite()

    def transaction(self, guarded: bool = True) -> contextlib.AbstractContextManager[Transaction]:
        """Begin to replace the output. Unless `guarded`, that may delete any files in it."""
        self._refuse_dangerous()
        check = self._check_overwrite if guarded else lambda: None
        return self.store(self.outdir).transaction(self.outdir, check, self.reporter.say)

    def update(self) -> contextlib.AbstractContextManager[Transaction]:
        """Begin to change some parts of the output, and to keep the others."""
        assert self.outdir is not None
        self._refuse_dangerous()
        return self.store(self.outdir).update(self.outdir, self.reporter.say)

    def _refuse_dangerous(self) -> None:
        protected = self._protected()
        if self.outdir:
            self.store(self.outdir).refuse_dangerous(self.outdir, protected)
        if self.outdir and not self._is_outside_datasets:
            refuse_inside_dataset(self.store(self.outdir), self.outdir)
            self._is_outside_datasets = True

    def _check_overwrite(self) -> None:
        if self.outdir and not self.settings.force:
            self.replaced = check_overwrite(self.store(self.outdir), self.outdir)

    def _protected(self) -> Protected:
        """Return the paths that the output must not replace, each with what it is."""

        def qualified(store: Store, path: str) -> str:
            return path if store.name == "file" else store.qualify(path)

        named = [(self.store(path), path) for path in self.paths if path != STDIN]
        # A glob is not at risk, but what it matches is.
        named = [
            (store, path) for store, path in named if store.name != "file" or os.path.isdir(path)
        ]
        listed = [(split.store, split.file.path) for split in self.splits if not split.is_pipe]
        if STDIN in self.paths and self.settings.force:
            # It leads to the file that the shell has opened, as in `< logs/access.log`.
            listed.append((self.store("/dev/stdin"), "/dev/stdin"))
        return [
            *(("an input", qualified(*input)) for input in named + listed),
            *(("the job file", path) for path in (self.job.file, *jobfile.running()) if path),
            *(("a side file", path) for path in self.tasks.side_files.values()),
        ]


def option_files(plan: Plan) -> dict[str, str]:
    """Return the files that derived fields need, as side files."""
    derivations = (d for step in plan for bound in step.mappers for d in bound.derivations.values())
    needs = (need for derivation in derivations for need in derivation.needs)
    paths = {need.text for need in needs if isinstance(need, Argument) and need.is_file}
    return {path: side_files_of([path], [])[path] for path in paths}


def _by_position(fields: set[str]) -> bool:
    """Return whether any of the fields is a column of plain TSV."""
    return any(re.fullmatch("field[0-9]+", field) for field in fields)


def _has_plain(listed: Listed) -> bool:
    """Return whether an input has files that are neither a dataset's nor in a named format."""
    return not listed.format and any(split.manifest is None for split in listed.splits)


def _conditions(settings: Settings) -> list[Condition]:
    """Return the conditions of --since, --until and --where."""
    tz = settings.option("tz") or "UTC"
    time_zone(tz)  # This checks the name, and ships the zone with the job.
    conditions = range_conditions(settings.since, settings.until, tz)
    return [*conditions, *conditions_of(settings.where)]


def _let_fields(settings: Settings) -> list[Derived]:
    """Return the fields that --let defines."""
    if not settings.let:
        return []
    from mrcore.model.expressions.parser import parse_field

    return [parse_field(text) for text in as_tuple(settings.let)]
