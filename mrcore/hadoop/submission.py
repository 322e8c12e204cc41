"""Take a plan through its stages on Hadoop, one streaming job for each."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence

from mrcore import wire
from mrcore.components import Reducer
from mrcore.engine import Run, refuse_wrong_format
from mrcore.errors import MRError, UsageError
from mrcore.hadoop import installation, reports
from mrcore.hadoop.bundle import Bundle
from mrcore.hadoop.commands import Shape, Submitter, as_input
from mrcore.hadoop.filesystem import HadoopStore
from mrcore.hadoop.monitor import StreamingJob
from mrcore.hadoop.node import REPORTS
from mrcore.hadoop.output import Destination
from mrcore.stages.declaration import Stage, instance_of
from mrcore.stages.plan import Step
from mrcore.storage import dataset
from mrcore.storage.inputs import STDIN
from mrcore.storage.survey import Request
from mrcore.streaming.tally import Tally, show_reject_line

_FAILURES = "_failures"
_NO_CODEC = (".xz", ".zst")


def connect(run: Run, requests: Sequence[Request]) -> HadoopStore:
    for request in requests:
        if request.path == STDIN:
            raise UsageError("Hadoop cannot read stdin; load it first with `mr import`")
        if request.format and len("\n\n".encode(request.format.options["encoding"])) > 2:
            raise UsageError("Hadoop cannot find the lines of UTF-16 or UTF-32; use `mr import`")
    store = HadoopStore.connect(run.settings)
    store.prefetch(request.path for request in requests)
    return store


def show_commands(run: Run, stages: Sequence[Stage], requests: Sequence[Request]) -> None:
    """Print the jobs, without Hadoop. A real run lists each input's files and checks its fields."""
    hadoop = installation.find_command("hadoop") or "hadoop"
    jar = installation.find_streaming_jar(run.settings.streaming_jar) or "hadoop-streaming.jar"
    parent, name = os.path.split((run.outdir or "stdout").rstrip("/"))
    work = os.path.join(parent, f".{name}.mr-RUN")
    splittable = all(request.format.splittable for request in requests if request.format)
    shapes = list(_declared_shapes(stages, run.settings.reducers or 1, splittable))
    inputs, commands = [request.path for request in requests], []
    with tempfile.TemporaryDirectory(prefix="mr-") as scratch:
        submitter = Submitter(run.settings, hadoop, jar, scratch)
        for shape in shapes:
            last = shape is shapes[-1]
            output = f"{work}/_new/{name}" if last else f"{work}/{dataset.STAGES}/{shape.number}"
            label = _job_name(run, shape.number, len(shapes))
            commands.append(submitter.command(shape, label, inputs, output, f"{work}/{_FAILURES}"))
            inputs = [output]
    fs = [hadoop, "fs"]
    if run.outdir:
        commands += [[*fs, "-mv", run.outdir, work], [*fs, "-mv", inputs[0], parent or "."]]
    else:
        commands.append([*fs, "-cat", f"{inputs[0]}/part-*"])
    commands.append([*fs, "-rm", "-r", "-f", "-skipTrash", work])
    run.write(wire.encode("".join(f"{shlex.join(command)}\n" for command in commands)))


def _declared_shapes(stages: Sequence[Stage], reducers: int, splittable: bool) -> Iterator[Shape]:
    number = 0
    for stage in stages:
        declared, partitions = stage.reducer, reducers
        if declared is None:
            yield Shape(number := number + 1, 0, 0, splittable or number > 1)
        while declared is not None:
            reducer = instance_of(Reducer, declared)
            partitions = partitions if reducer.key_fields else 1
            number += 1
            yield Shape(number, partitions, reducer.key_fields, splittable or number > 1)
            declared, partitions = reducer.final, 1


def _shape(step: Step) -> Shape:
    splittable = all(source.layout.splittable for source in step.sources)
    if step.reduction is None:
        return Shape(step.number, 0, 0, splittable)
    key_fields = step.reduction.reducer.key_fields
    return Shape(step.number, step.reduction.partitions, key_fields, splittable)


def _job_name(run: Run, number: int, stages: int) -> str:
    return f"mr {os.path.basename(run.job_file or 'run')} ({number} of {stages})"


def run_job(run: Run, store: HadoopStore) -> Tally:
    if not (jar := installation.find_streaming_jar(run.settings.streaming_jar)):
        raise MRError(installation.NO_JAR)
    for _, file in run.files:
        if file.path.endswith(_NO_CODEC):
            raise MRError(f"Hadoop has no sure way to read {file.path}; load it with `mr import`")
        if dataset.is_hidden(os.path.basename(file.path)):
            raise MRError(f"Hadoop skips a name that starts with _ or a dot; rename {file.path}")
    with tempfile.TemporaryDirectory(prefix="mr-") as scratch:
        submitter = Submitter(run.settings, store.hadoop, jar, scratch)
        bundle = Bundle(run)
        bundle.write(submitter.bundle)
        destination = Destination(store, run.outdir, run.settings.force)
        inputs = [*map(store.qualified, run.requested), *(file.path for _, file in run.files)]
        with destination.claimed(inputs, run.protected), run.reporter.working():
            return _Submission(run, submitter, bundle, destination).perform()


class _Submission:
    def __init__(
        self, run: Run, submitter: Submitter, bundle: Bundle, destination: Destination
    ) -> None:
        self.run, self.submitter, self.bundle = run, submitter, bundle
        self.destination, self.store = destination, destination.store
        self.stages = f"{destination.work}/{dataset.STAGES}"
        self.tally = Tally()
        # The output directories that hold reports, and those that hold rejects.
        self.reported: list[str] = []
        self.rejected: list[str] = []

    def perform(self) -> Tally:
        run, staged = self.run, self.destination.staged
        # Hadoop fails on an empty .gz file, and would give each empty file a task.
        inputs = list(dict.fromkeys(as_input(file.path) for _, file in run.files if file.size))
        if not inputs:
            self._commit_empty()
            return self.tally
        for step in run.plan:
            output = staged if step is run.plan[-1] else f"{self.stages}/{step.number}"
            try:
                self._stage(step, inputs, output)
            except MRError:
                if run.settings.keep_stages and step.number > 1:
                    self._keep_stages_aside()
                raise
            inputs = [as_input(output)]
        if run.outdir:
            self._complete(staged)
            self.destination.commit()
        else:
            self._print(staged)
        return self.tally

    def _stage(self, step: Step, inputs: Sequence[str], output: str) -> None:
        run, count = self.run, len(self.run.plan)
        failures = f"{self.destination.work}/{_FAILURES}/{step.number}"
        name = _job_name(run, step.number, count)
        command = self.submitter.command(_shape(step), name, inputs, output, failures)
        job = StreamingJob(f"stage {step.number} of {count}", bool(step.reduction), run.reporter)
        if not job.run(command, self.submitter.scratch, self.store.properties):
            raise reports.failure_of(job, self.store, failures, self.bundle.with_own_paths)

        counters = job.own_counters
        self.tally.absorb(reports.tally_of(counters))
        if not counters:
            run.reporter.say("warning: Hadoop gave no counters, so the totals are too low")
        if REPORTS in counters or not counters:
            found = reports.read_reports(self.store, f"{output}/{REPORTS}")
            self.tally.absorb(found)
            self.reported.append(output)
            self.rejected += [output] if found.samples else []
        self.tally.samples[:] = [
            sample._replace(traceback=self.bundle.with_own_paths(sample.traceback))
            for sample in self.tally.samples
        ]
        self.tally.enforce(run.settings.max_bad)
        if step.number == 1 and counters:
            refuse_wrong_format(run.plan, self.tally, run.settings.max_bad)
        if run.settings.keep_stages and step is not run.plan[-1]:
            self._put_schema(output, step)

    def _put_schema(self, directory: str, step: Step) -> None:
        schema = dataset.DatasetSchema(step.emits).to_json()
        self.store.fs("-put", "-", f"{directory}/{dataset.SCHEMA}", stdin=schema.encode())

    def _complete(self, staged: str) -> None:
        if self.reported:
            self.store.fs(
                "-rm", "-r", "-f", "-skipTrash", *(f"{d}/{REPORTS}" for d in self.reported)
            )
        if earlier := [f"{d}/{dataset.REJECTED}/*" for d in self.rejected if d != staged]:
            self.store.fs("-mkdir", "-p", f"{staged}/{dataset.REJECTED}")
            self.store.fs("-mv", *earlier, f"{staged}/{dataset.REJECTED}")
        if self.run.settings.keep_stages and len(self.run.plan) > 1:
            self.store.fs("-mv", self.stages, staged)
        self._put_schema(staged, self.run.plan[-1])

    def _print(self, staged: str) -> None:
        if self.rejected:
            chunks = self.store.cat([f"{d}/{dataset.REJECTED}/*" for d in self.rejected])
            for block in wire.whole_lines(chunks):
                for line in block.split(b"\n")[:-1]:
                    self.run.reporter.say(show_reject_line(line))
        for chunk in self.store.cat([f"{staged}/part-*"]):
            self.run.write(chunk)
        if self.run.settings.keep_stages and len(self.run.plan) > 1:
            self._keep_stages_aside()

    def _keep_stages_aside(self) -> None:
        parent, _, name = self.destination.work.rpartition("/")
        kept = f"{parent}/mr-stages-{name.rpartition('-')[2]}"
        self.store.fs("-mv", self.stages, kept)
        self.run.reporter.say(f"the stages' output is kept in {kept}")

    def _commit_empty(self) -> None:
        if self.run.outdir:
            os.mkdir(empty := os.path.join(self.submitter.scratch, "empty"))
            dataset.seal(empty, dataset.DatasetSchema(self.run.plan[-1].emits))
            self.destination.upload(empty)
            self.destination.commit()
