"""The one driver: the loop over stages, the counts, the limit on bad records, and the commit."""

import contextlib
import os
import pickle
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from mrcore.errors import CheckFailed, MRError, UsageError
from mrcore.model import wire
from mrcore.model.declaration import as_tuple
from mrcore.run import format_check
from mrcore.run.binding import emitted_types
from mrcore.run.detection import list_files
from mrcore.run.diagnostics import run_warnings
from mrcore.run.engine import Engine, Output
from mrcore.run.planner import Run
from mrcore.run.pruning import prune_splits
from mrcore.run.rejects import Rejects
from mrcore.storage.listing import read_manifest, read_records
from mrcore.storage.local_files import LocalStore
from mrcore.storage.manifest import STAGES, Manifest, Part
from mrcore.storage.splits import MaybeEmpty, Split
from mrcore.storage.stores import StoredFile, Transaction
from mrcore.storage.writing import PartWriter, split_of_part, store_plain_part
from mrcore.streaming.plan import Step
from mrcore.streaming.tally import KEPT, MARKED, READ, Tally, TaskFailure

# The directory for the last step's output, if that has yet to go through the part writer.
_PLAIN = "_plain"

# Judges the unparsable lines of the first step, when there is no --max-bad. It may raise.
Vet = Callable[[Step, Tally], None]


def drive(run: Run, engine: Engine) -> Tally:
    """Run the job, and replace its output directory or write its records."""
    manifest = _declared_manifest(run)
    writer = _part_writer(run, manifest)
    if run.settings.replace_partitions and not run.settings.limit:
        return _replace_partitions(run, engine, writer)
    with run.transaction() as transaction:
        driver = Driver(run, engine, transaction)
        if writer:
            manifest = driver.write_dataset(run.splits, writer)
        else:
            manifest = manifest._replace(parts=driver.run_steps(run.splits))
        if run.outdir:
            manifest.seal(transaction.directory)
            _commit(run, transaction, manifest)
    return driver.tally


def check_table(run: Run) -> None:
    """Refuse, with nothing written, a --replace-partitions whose output does not fit its table."""
    if run.settings.replace_partitions and not run.settings.limit:
        from mrcore.run.partitions import PartitionReplacement

        PartitionReplacement(run, _part_writer(run, _declared_manifest(run))).check()


def _declared_manifest(run: Run) -> Manifest:
    """Return the output's manifest as far as the plan decides it."""
    manifest = Manifest(run.plan[-1].emits, types=emitted_types(run.plan[-1]))
    if run.plan[-1].emits_lines:
        _check_whole_lines(run)
        manifest = manifest._replace(whole_lines=True)
    return manifest


def _commit(run: Run, transaction: Transaction, manifest: Manifest) -> None:
    """Replace the whole output, and warn of the partitions that it loses."""
    assert run.outdir is not None
    earlier = None
    if run.settings.force and manifest.partition:
        with contextlib.suppress(MRError):  # --force replaces a damaged dataset too.
            earlier = read_manifest(run.store(run.outdir), run.outdir)
    transaction.commit()
    earlier = earlier or run.replaced
    if earlier and earlier.partition:
        from mrcore.run.partitions import warn_of_dropped

        warn_of_dropped(run, earlier, manifest)


def _replace_partitions(run: Run, engine: Engine, writer: PartWriter | None) -> Tally:
    from mrcore.run.partitions import PartitionReplacement

    replacement = PartitionReplacement(run, writer)
    with run.update() as transaction:
        driver = Driver(run, engine, transaction)
        written = driver.write_dataset(run.splits, replacement.start(transaction))
        replacement.commit(transaction, written)
    run.written_partitions = {part.keys for part in written.parts or ()}
    return driver.tally


def _check_whole_lines(run: Run) -> None:
    """Refuse a job with `emits_lines` whose output could not be kept as lines."""
    if not run.outdir:
        return
    if run.settings.partition_by or run.job.partition_by:
        raise UsageError("this job writes whole lines, which have no field for --partition-by")
    if run.settings.parts and not run.registry.part_format(run.settings.parts).is_text:
        raise UsageError(
            f"this job writes whole lines, which --parts {run.settings.parts} cannot hold"
        )


def _part_writer(run: Run, manifest: Manifest) -> PartWriter | None:
    """Return the writer for --parts and --partition-by, or None if the output is plain TSV."""
    settings, job = run.settings, run.job
    if not run.outdir:
        if settings.parts or settings.partition_by:
            run.reporter.warn("--parts and --partition-by have no effect on stdout; use -o DIR")
        return None

    def build(encoding: str | None, partition_by: object) -> PartWriter | None:
        if encoding in (None, "", "tsv") and not partition_by:
            return None
        kind: type[PartWriter] = run.registry.find("parts", "part_writer").component
        return kind(run, manifest, encoding or "tsv", as_tuple(partition_by or ()))

    try:
        return build(settings.parts or job.parts, settings.partition_by or job.partition_by)
    except UsageError as error:
        # A job may have an attribute of either name for a purpose of its own.
        writer = build(settings.parts, settings.partition_by)
        run.reporter.warn(f"the job's `parts` and `partition_by` are ignored: {error}")
        return writer


class Driver:
    """Runs a run's steps, and leaves the last one's parts and the rejects in the transaction."""

    def __init__(self, run: Run, engine: Engine, transaction: Transaction) -> None:
        self.run, self.engine, self.transaction = run, engine, transaction
        self.tally = Tally()
        self._rejects = Rejects(transaction.directory)
        self._has_stages = False
        # The local directory that `run_steps(unfinished=True)` leaves its parts in.
        self.unfinished = os.path.join(transaction.scratch, _PLAIN)

    def run_steps(
        self,
        splits: Sequence[Split],
        vet: Vet = format_check.refuse_wrong_format,
        unfinished: bool = False,
    ) -> list[Part]:
        """Run the steps with plain TSV as their output, and return its parts.

        With `unfinished`, the parts go to the directory `self.unfinished` and not to the output.
        """
        with self._started(splits) as pruned:
            self.engine.ship(self.run, pruned, None)
            parts, files = self._run_each(pruned, vet, None, is_output=not unfinished)
            has_marks = self.tally.counts[MARKED, self.run.plan[-1].number]
            if not self.run.outdir:
                self._print(files)
            elif unfinished and self._work != self.transaction.scratch:
                self._fetch(files)
            elif has_marks and not (unfinished or self.engine.stores_plain_parts):
                parts = list(map(self._stored, parts, files))
        return parts

    def _stored(self, part: Part, split: Split) -> Part:
        """Turn a plain part with marked texts into its stored form, and return its new entry."""
        target = os.path.join(self.transaction.directory, part.name)
        return store_plain_part(read_records([split], self.run.registry.part_format), target, part)

    def write_dataset(
        self,
        splits: Sequence[Split],
        writer: PartWriter,
        vet: Vet = format_check.refuse_wrong_format,
    ) -> Manifest:
        """Run the steps with their output going through `writer`, and return its manifest."""
        run, transaction = self.run, self.transaction
        rewrite = self.engine.rewrite if _pickles(writer) else partial(Engine.rewrite, self.engine)
        in_tasks = (
            self.engine.uses_part_writer and not writer.needs_all_records and _pickles(writer)
        )
        with self._started(splits) as pruned:
            is_shipped = self.engine.ship(run, pruned, writer if in_tasks else None)
            if in_tasks and is_shipped:
                store, directory = run.store(None), self._staged
                parts, _ = self._run_each(pruned, vet, writer, is_output=True)
            else:
                store, directory = LocalStore({}), transaction.directory
                _, files = self._run_each(pruned, vet, None, is_output=False)
                if writer.needs_all_records:
                    writer.prepare(read_records(files, run.registry.part_format))
                parts = rewrite(run, writer, files, directory)

            def with_settled_types(disagreeing: list[Part]) -> list[Part]:
                place, uploads = (store, directory), transaction.destination
                if uploads and uploads.has(disagreeing[0].name):
                    place = uploads.store, uploads.directory
                again = [split_of_part(*place, writer.manifest, part) for part in disagreeing]
                return rewrite(run, writer, again, directory)

            return writer.finish(parts, transaction.directory, with_settled_types)

    @contextlib.contextmanager
    def _started(self, splits: Sequence[Split]) -> Iterator[list[Split]]:
        """Check the input's format, start the engine, and give the splits that must be read."""
        run, first = self.run, self.run.plan[0]
        pruned = prune_splits(first, splits, run.registry, run.reporter)
        if run.settings.max_bad is None and not run.settings.limit:
            ruled_out = {s.file.path for s in splits} - {s.file.path for s in pruned}
            format_check.check_sample(
                first, [s for s in run.splits if s.file.path not in ruled_out]
            )
        pruned = [
            MaybeEmpty.of(each) if first.mappers[each.source].mapper.runs_on_empty_files else each
            for each in pruned
        ]
        with self.engine.started(run, self.transaction), run.reporter.working(), self._keeping():
            self._work, self._staged = self.engine.task_directories(self.transaction)
            yield pruned

    def _run_each(
        self, splits: list[Split], vet: Vet, writer: PartWriter | None, is_output: bool
    ) -> tuple[list[Part], list[Split]]:
        """Run each step on the output of the one before. Return the last one's parts and files."""
        run, transaction = self.run, self.transaction
        for step in run.plan:
            is_last = step is run.plan[-1]
            place = _PLAIN if is_last else os.path.join(STAGES, str(step.number))
            local = os.path.join(transaction.scratch, place)
            if is_last and is_output:
                directory = self._staged
            else:
                directory = f"{self._work}/{place}"
                os.makedirs(local)
            if is_last:
                stream = None if run.outdir else run.write
                output = Output(directory, self._report, stream, bool(run.outdir), writer)
            else:
                output = Output(directory, self._report, None, run.settings.keep_stages)

            parts = self._run_step(step, splits, output)
            if output.kept and not is_last:
                Manifest(step.emits, None, parts, types=emitted_types(step)).seal(local)
                self._has_stages = True
            if step is run.plan[0] and run.settings.max_bad is None:
                vet(step, self.tally)
            if step is run.plan[0] and not run.settings.limit:
                self._check_count(splits)
            if step is run.plan[0] and run.settings.fail_if_empty:
                self._check_not_empty(step)
            splits = [self._split_of(step, directory, part, i) for i, part in enumerate(parts)]
        return parts, splits

    def _run_step(self, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        self._rejects.expect(splits)
        try:
            return self.engine.run_step(self.run, step, splits, output)
        except TaskFailure as failure:
            culprit = failure.culprit and self._rejects.locate(failure.culprit)
            raise TaskFailure(failure.advice, culprit, failure.samples) from failure.__cause__

    def _report(self, tally: Tally, rejects: Iterable[bytes] = ()) -> None:
        """Take in a finished task's counts and rejects, and apply --max-bad."""
        tally.samples[:] = map(self._rejects.locate, tally.samples)
        self.tally.absorb(tally)
        self.tally.enforce(self.run.settings.max_bad)
        self._rejects.collect(rejects)

    def _check_count(self, splits: Sequence[Split]) -> None:
        """Fail unless the input datasets gave as many records as their manifests list."""
        layouts = [bound.layout for bound in self.run.plan[0].mappers]
        if splits and all(s.records is not None and layouts[s.source].stored for s in splits):
            listed, read = sum(split.records or 0 for split in splits), self.tally.counts[READ, 1]
            if read != listed:
                suspect = next((split for split in splits if not split.is_plain), splits[0])
                raise MRError(
                    f"{read:,} records were read, but the input lists {listed:,}: a part such as"
                    f" {suspect.label} is cut short or changed"
                )

    def _check_not_empty(self, step: Step) -> None:
        """Raise CheckFailed if no record of some input met its conditions."""
        inputs = sorted({bound.input for bound in step.mappers})
        empty = [number for number in inputs if not self.tally.counts[KEPT, number]]
        advice = ""
        if empty:
            name = f"input {empty[0] + 1}" if inputs[1:] else list_files(self.run.paths)
        elif len(self.run.paths) > 1 and (paths := self._empty_paths()):
            name = list_files(paths)
            advice = ". Each path is checked; to check rotated logs together, quote their glob"
        else:
            return
        self.run.reporter.log_all(run_warnings(self.run.plan, self.tally))
        kept = f"; {self.run.outdir} is unchanged" if self.run.outdir else ""
        raise CheckFailed(f"--fail-if-empty: no record of {name} is left{kept}{advice}")

    def _empty_paths(self) -> list[str]:
        """Return the paths that the user named, of which no record met the conditions."""

        def file_of(split: Split) -> str:
            return split.store.qualify(split.file.path)

        run = self.run
        known = {file_of(split) for split in run.splits}
        kept = {file_of(s) for s in run.splits if (KEPT, s.rank) in self.tally.findings}
        empty = []
        for path, listed in zip(run.paths, run.listed, strict=True):
            files = {file_of(split) for split in listed.splits if split.size or split.is_pipe}
            is_skipped = run.settings.skip_unknown and files and files.isdisjoint(known)
            if files.isdisjoint(kept) and not is_skipped:
                empty.append(path)
        return empty

    def _split_of(self, step: Step, directory: str, part: Part, rank: int) -> Split:
        file = StoredFile(f"{directory}/{part.name}", part.size or 0)
        alias = f"the output of stage {step.number} ({part.name})"
        return self.engine.locate(Split(self.run.store(None), file, alias=alias, rank=rank))

    def _fetch(self, splits: Sequence[Split]) -> None:
        """Copy the last step's parts from the engine's store to `self.unfinished`."""
        files = [split.file for split in splits]
        for stream, file in zip(self.run.store(None).open_each(files), files, strict=True):
            with open(os.path.join(self.unfinished, os.path.basename(file.path)), "wb") as copy:
                shutil.copyfileobj(stream, copy)

    def _print(self, splits: Sequence[Split]) -> None:
        """Print the rejects, and any output that the engine left in parts."""
        self._rejects.show(self.run.reporter.error)
        for stream in self.run.store(None).open_each([split.file for split in splits]):
            for chunk in iter(partial(stream.read, wire.BLOCK_SIZE), b""):
                self.run.write(chunk)

    @contextlib.contextmanager
    def _keeping(self) -> Iterator[None]:
        """Move kept stages into the output, or aside if this run makes no whole output."""
        try:
            yield
            if self._has_stages and self.run.outdir and not self.run.settings.replace_partitions:
                self._has_stages = False
                self.transaction.keep_stages(True)
        finally:
            if self._has_stages:
                kept = self.transaction.keep_stages(False)
                self.run.reporter.say(f"the stages' output is kept in {kept}")


def _pickles(writer: PartWriter) -> bool:
    """Return whether a writer can go to a task. One with a class from inside a function cannot."""
    try:
        pickle.dumps(writer)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True
