"""Run each step as one streaming job."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence

from mrcore.errors import MRError
from mrcore.hadoop import installation, node, reports, starter
from mrcore.hadoop.commands import Shape, Submitter, as_input
from mrcore.hadoop.monitor import StreamingJob
from mrcore.hadoop.options import Options
from mrcore.hadoop.swap import HadoopTransaction
from mrcore.model import wire
from mrcore.model.components import Reducer
from mrcore.model.declaration import Stage, instance_of
from mrcore.run.engine import Output
from mrcore.run.planner import Run
from mrcore.shipping.bundle import Bundle
from mrcore.storage.manifest import REJECTED, STAGES, Part, is_hidden, is_part, name_order
from mrcore.storage.splits import Split
from mrcore.storage.stores import Transaction
from mrcore.streaming.plan import Step
from mrcore.streaming.tally import Tally

_FAILURES = "_failures"
_NO_CODEC = (".xz", ".zst", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2")


def commands_of(options: Options, run: Run) -> list[str]:
    """The jobs, without Hadoop. A real run lists each input's files and checks its fields."""
    hadoop = installation.find_command("hadoop") or "hadoop"
    jar = installation.find_streaming_jar(options.streaming_jar) or "hadoop-streaming.jar"
    parent, name = os.path.split((run.outdir or "stdout").rstrip("/"))
    work = os.path.join(parent, f".{name}.mr-RUN")
    splittable = all(format.is_splittable() for format in run.formats if format)
    shapes = list(_declared_shapes(run.job.stages, run.reducers, splittable))
    inputs, commands = run.paths, []
    with tempfile.TemporaryDirectory(prefix="mr-") as scratch:
        submitter = Submitter(options, run, hadoop, jar, scratch)
        for shape in shapes:
            last = shape is shapes[-1]
            output = f"{work}/_new/{name}" if last else f"{work}/{STAGES}/{shape.number}"
            label = _job_name(run, shape.number, len(shapes))
            commands.append(submitter.command(shape, label, inputs, output, f"{work}/{_FAILURES}"))
            inputs = [output]
    fs = [hadoop, "fs"]
    if run.outdir:
        commands += [[*fs, "-mv", run.outdir, work], [*fs, "-mv", inputs[0], parent or "."]]
    else:
        commands.append([*fs, "-cat", f"{inputs[0]}/part-*"])
    commands.append([*fs, "-rm", "-r", "-f", "-skipTrash", work])
    return list(map(shlex.join, commands))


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
    splittable = all(bound.layout.splittable for bound in step.mappers)
    if step.reduction is None:
        return Shape(step.number, 0, 0, splittable)
    key_fields = step.reduction.reducer.key_fields
    return Shape(step.number, step.reduction.partitions, key_fields, splittable)


def _job_name(run: Run, number: int, stages: int) -> str:
    return f"mr {os.path.basename(run.job.file or 'run')} ({number} of {stages})"


def _refuse_unreadable(run: Run) -> None:
    for split in run.splits:
        path = split.file.path
        if path.endswith(_NO_CODEC) or run.plan[0].mappers[split.source].layout.parts:
            raise MRError(f"Hadoop has no sure way to read {path}; load it with `mr import`")
        if is_hidden(os.path.basename(path)):
            raise MRError(f"Hadoop skips a name that starts with _ or a dot; rename {path}")


class Submission:
    def __init__(self, options: Options, run: Run, transaction: Transaction) -> None:
        assert isinstance(transaction, HadoopTransaction)
        if not (jar := installation.find_streaming_jar(options.streaming_jar)):
            raise MRError(installation.NO_JAR)
        _refuse_unreadable(run)
        self.run, self.transaction, self.shell = run, transaction, transaction.shell
        os.mkdir(scratch := os.path.join(transaction.scratch, "submission"))
        self.submitter = Submitter(options, run, self.shell.hadoop, jar, scratch)
        self.bundle = Bundle(run, options.include, has_environment=options.archive is not None)
        self.bundle.files["__main__.py"] = starter.__file__
        self.bundle.write(self.submitter.bundle, {node.INPUTS: node.describe_inputs(run.splits)})
        transaction.staged, transaction.work = transaction.remote_staged, transaction.remote_work
        self.inputs: list[str] = []

    def run_step(self, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        # Hadoop fails on an empty .gz file, and would give each empty file a task.
        files = [split.file for split in splits if split.size and step.number == 1]
        self.inputs += dict.fromkeys(as_input(file.path) for file in files)
        if not self.inputs:
            return []
        run, directory, count = self.run, output.directory, len(self.run.plan)
        failures = f"{self.transaction.work}/{_FAILURES}/{step.number}"
        name = _job_name(run, step.number, count)
        command = self.submitter.command(_shape(step), name, self.inputs, directory, failures)
        # Hadoop 3.3 takes a quote off the start of an argument, and would so cut a path at a space.
        command = [f" {word}" if word.startswith('"') else word for word in command]
        job = StreamingJob(f"stage {step.number} of {count}", bool(step.reduction), run.reporter)
        succeeded = job.run(command, self.submitter.scratch, self.shell.properties)
        self.shell.verify(files)  # The tasks opened them by name, each in its own time.
        if not succeeded:
            raise reports.failure_of(job, self.shell, failures, self.bundle.with_own_paths)
        self.inputs = [as_input(directory)]
        self.transaction.has_staged = directory == self.transaction.staged
        tally = self._report(job, output)
        if output.stream:
            for chunk in self.shell.cat([f"{directory}/part-*"]):
                output.stream(chunk)
        return self._parts(directory, tally, bool(job.own_counters)) if output.kept else []

    def _report(self, job: StreamingJob, output: Output) -> Tally:
        counters, directory = job.own_counters, output.directory
        tally = reports.tally_of(counters)
        if not counters:
            self.run.reporter.warn("Hadoop gave no counters, so the totals are too low")
        if reported := node.REPORTS in counters or not counters:
            tally.absorb(reports.read_reports(self.shell, f"{directory}/{node.REPORTS}"))
        own_paths = self.bundle.with_own_paths
        tally.samples[:] = [s._replace(traceback=own_paths(s.traceback)) for s in tally.samples]
        blocks = wire.whole_lines(
            self.shell.cat([f"{directory}/{REJECTED}/*"]) if tally.samples else ()
        )
        output.report(tally, (line + b"\n" for block in blocks for line in block.split(b"\n")[:-1]))
        if reported and output.kept:
            left = (f"{directory}/{name}" for name in (node.REPORTS, REJECTED))
            self.shell.fs("-rm", "-r", "-f", "-skipTrash", *left)
        return tally

    def _parts(self, directory: str, tally: Tally, counted: bool) -> list[Part]:
        files = filter(None, self.shell.listing([directory]).entries.values())
        sizes = {os.path.relpath(file.path, directory): file.size for file in files}
        return [
            Part(
                name, tally.counts[node.PART, name_order(name)[0]] if counted else None, sizes[name]
            )
            for name in sorted(filter(is_part, sizes), key=name_order)
        ]
