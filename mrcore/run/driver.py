"""The one driver: the loop over stages, the counts, the limit on bad records, and the commit."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from mr_parts.pruning import prune_splits
from mrcore.errors import MRError, UsageError
from mrcore.model import wire
from mrcore.run import format_check
from mrcore.run.binding import emitted_types
from mrcore.run.engine import Engine, Output
from mrcore.run.planner import Run
from mrcore.run.rejects import Rejects
from mrcore.storage.manifest import STAGES, Manifest, Part
from mrcore.storage.splits import Split
from mrcore.storage.stores import StoredFile, Transaction
from mrcore.streaming.plan import Step
from mrcore.streaming.tally import READ, Tally, TaskFailure

if TYPE_CHECKING:
    from mr_parts.finishing import Finisher

_UNFINISHED = "_unfinished"


def drive(run: Run, engine: Engine) -> Tally:
    """Run the job, and replace its output directory or write its records."""
    manifest = Manifest(run.plan[-1].emits, types=emitted_types(run.plan[-1]))
    finisher = _finisher(run, manifest)
    with run.transaction() as transaction:
        driver = Driver(run, engine, transaction)
        written = driver.run_steps(run.splits, unfinished=bool(finisher))
        if run.outdir:
            manifest = manifest._replace(parts=written)
            if finisher:
                manifest = finisher.finish(written, driver.unfinished, transaction.directory)
            manifest.seal(transaction.directory)
            transaction.commit()
    return driver.tally


def _finisher(run: Run, manifest: Manifest) -> "Finisher | None":
    given, own = (
        (run.settings.parts, run.settings.partition_by),
        (run.job.parts, run.job.partition_by),
    )
    if any(given) and not run.outdir:
        run.reporter.warn("--parts and --partition-by have no effect on stdout; use -o DIR")
    if not run.outdir or not any((*given, *own)):
        return None
    from mr_parts.finishing import Finisher

    try:
        finisher = Finisher(run, manifest, given[0] or own[0] or "tsv", given[1] or own[1])
    except UsageError as error:
        # A job may have an attribute of either name for a purpose of its own.
        finisher = Finisher(run, manifest, given[0] or "tsv", given[1])
        run.reporter.warn(f"the job's `parts` and `partition_by` are ignored: {error}")
    return finisher if finisher.is_needed else None


class Driver:
    """Takes a run's steps, and leaves the last one's parts and the rejects in the transaction."""

    def __init__(self, run: Run, engine: Engine, transaction: Transaction) -> None:
        self.run, self.engine, self.transaction = run, engine, transaction
        self.tally = Tally()
        self._rejects = Rejects(transaction.directory)
        self._has_stages = False
        # Where the last step's parts go in place of the output, if they have yet to be finished.
        self.unfinished = os.path.join(transaction.scratch, _UNFINISHED)

    def run_steps(
        self,
        splits: Sequence[Split],
        vet: Callable[[Step, Tally], None] = format_check.refuse_wrong_format,
        unfinished: bool = False,
    ) -> list[Part]:
        """With no --max-bad, `vet` judges the unparsable lines of the first step."""
        run, first = self.run, self.run.plan[0]
        if run.settings.max_bad is None and not run.settings.limit:
            format_check.check_sample(first, run.splits)
        splits = prune_splits(first, splits, run.reporter.warn)
        with self.engine.started(run, self.transaction), run.reporter.working(), self._keeping():
            for step in run.plan:
                directory, parts = self._run_step(step, splits, unfinished)
                if step is first and run.settings.max_bad is None:
                    vet(first, self.tally)
                if step is first and not run.settings.limit:
                    self._check_count(splits)
                splits = [self._split_of(step, directory, part) for part in parts]
            if not run.outdir:
                self._print(splits)
            elif unfinished and directory != self.unfinished:
                self._fetch(splits)
        return parts

    def _run_step(
        self, step: Step, splits: Sequence[Split], unfinished: bool
    ) -> tuple[str, list[Part]]:
        run, transaction, last = self.run, self.transaction, step is self.run.plan[-1]
        place = _UNFINISHED if last else os.path.join(STAGES, str(step.number))
        directory, local = f"{transaction.work}/{place}", os.path.join(transaction.scratch, place)
        if last and not unfinished:
            directory = transaction.staged
        else:
            os.makedirs(local)
        kept = bool(run.outdir) if last else run.settings.keep_stages
        output = Output(directory, self._report, run.write if last and not kept else None, kept)
        self._rejects.expect(splits)
        try:
            parts = self.engine.run_step(run, step, splits, output)
        except TaskFailure as failure:
            culprit = failure.culprit and self._rejects.locate(failure.culprit)
            raise TaskFailure(failure.advice, culprit, failure.samples) from failure.__cause__
        if kept and not last:
            Manifest(step.emits, None, parts, types=emitted_types(step)).seal(local)
            self._has_stages = True
        return directory, parts

    def _report(self, tally: Tally, rejects: Iterable[bytes] = ()) -> None:
        tally.samples[:] = map(self._rejects.locate, tally.samples)
        self.tally.absorb(tally)
        self.tally.enforce(self.run.settings.max_bad)
        self._rejects.collect(rejects)

    def _check_count(self, splits: Sequence[Split]) -> None:
        """Whatever the engine, datasets must give the records that they list."""
        layouts = [bound.layout for bound in self.run.plan[0].mappers]
        if splits and all(s.records is not None and layouts[s.source].stored for s in splits):
            listed, read = sum(split.records or 0 for split in splits), self.tally.counts[READ, 1]
            if read != listed:
                suspect = next((split for split in splits if not split.is_plain), splits[0])
                raise MRError(
                    f"{read:,} records were read, but the input lists {listed:,}: a part such as"
                    f" {suspect.label} is cut short or changed"
                )

    def _split_of(self, step: Step, directory: str, part: Part) -> Split:
        file = StoredFile(f"{directory}/{part.name}", part.size or 0)
        alias = f"the output of stage {step.number} ({part.name})"
        return Split(self.run.store(None), file, alias=alias)

    def _fetch(self, splits: Sequence[Split]) -> None:
        files = [split.file for split in splits]
        for stream, file in zip(self.run.store(None).open_each(files), files, strict=True):
            with open(os.path.join(self.unfinished, os.path.basename(file.path)), "wb") as copy:
                shutil.copyfileobj(stream, copy)

    def _print(self, splits: Sequence[Split]) -> None:
        self._rejects.show(self.run.reporter.error)
        for stream in self.run.store(None).open_each([split.file for split in splits]):
            for chunk in iter(partial(stream.read, wire.BLOCK_SIZE), b""):
                self.run.write(chunk)

    @contextlib.contextmanager
    def _keeping(self) -> Iterator[None]:
        """Kept stages go into the output, or aside if there is none or the run fails."""
        try:
            yield
            if self._has_stages and self.run.outdir:
                self._has_stages = False
                self.transaction.keep_stages(True)
        finally:
            if self._has_stages:
                kept = self.transaction.keep_stages(False)
                self.run.reporter.say(f"the stages' output is kept in {kept}")
