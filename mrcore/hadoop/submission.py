"""Submit each step as one streaming job: build its `hadoop jar` command, and collect its output."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from xml.sax.saxutils import escape

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import installation, monitor, node, paths, starter
from mrcore.hadoop.monitor import StreamingJob
from mrcore.hadoop.store import HadoopTransaction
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
_BUNDLE_LINK = "mr-bundle"
_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar", ".zip", ".jar")
# More go in a file, as a command line has its limits.
_INPUTS_AS_ARGUMENTS = 50

# Set for every job, whatever the site's files say.
_FIXED_PROPERTIES = {
    # With these, a whole line is the key: Hadoop sorts by it, and adds no TAB to it.
    "stream.map.output": "keyonlytext",
    "stream.reduce.input": "keyonlytext",
    "stream.reduce.output": "keyonlytext",
    "stream.map.input.ignoreKey": "true",
    "stream.stderr.reporter.prefix": "reporter:",
    "textinputformat.record.delimiter": "\n",
    "mapreduce.map.output.key.field.separator": "\t",
    "mapreduce.output.fileoutputformat.compress": "false",
    # Each of these can let a job succeed without some of its records.
    "mapreduce.input.linerecordreader.line.maxlength": str(2**31 - 1),
    "stream.non.zero.exit.is.failure": "true",
    "mapreduce.map.failures.maxpercent": "0",
    "mapreduce.reduce.failures.maxpercent": "0",
    "mapreduce.map.skip.maxrecords": "0",
    "mapreduce.reduce.skip.maxgroups": "0",
}
_REDUCES = "mapreduce.job.reduces"
_SPLIT_SIZE = "mapreduce.input.fileinputformat.split.minsize"
# The partitioner reads the first unless the second is set.
_PARTITION = ("mapreduce.partition.keypartitioner.options", "num.key.fields.for.partition")
# Others that would change the result, and the old names of those above.
_REFUSED = re.compile(
    r"map(red|reduce)\..*(comparator|groupfn|combiner|pathFilter)\.class|stream\.map\.input"
    r"|mapreduce\.input\.fileinputformat\.inputdir|map\.output\.key\.field\.separator"
    r"|mapred\.(output\.compress|text\.key\.partitioner\.options|max\.\w+\.failures\.percent)"
)


class Options(Protocol):
    """The engine's options, as the submission reads them."""

    streaming_jar: Any
    python: Any
    include: Sequence[str]
    archive: Any


class StageSpec(NamedTuple):
    """What Hadoop needs to know of a stage."""

    number: int
    # 0 for a map-only stage.
    reducers: int
    key_fields: int
    splittable: bool = True


def commands_of(options: Options, run: Run) -> list[str]:
    """Return the commands of a dry run, without asking Hadoop anything.

    A real run also lists each input's files and checks its fields.
    """
    hadoop = installation.find_command("hadoop") or "hadoop"
    jar = installation.find_streaming_jar(options.streaming_jar) or "hadoop-streaming.jar"
    parent, name = os.path.split((run.outdir or "stdout").rstrip("/"))
    work = os.path.join(parent, f".{name}.mr-RUN")
    splittable = all(format.is_splittable() for format in run.formats if format)
    specs = list(_declared_specs(run.job.stages, run.reducers, splittable))
    inputs, commands = run.paths, []
    with tempfile.TemporaryDirectory(prefix="mr-") as scratch:
        builder = CommandBuilder(options, run, hadoop, jar, scratch)
        for spec in specs:
            last = spec is specs[-1]
            output = f"{work}/_new/{name}" if last else f"{work}/{STAGES}/{spec.number}"
            label = _job_name(run, spec.number, len(specs))
            commands.append(builder.command(spec, label, inputs, output, f"{work}/{_FAILURES}"))
            inputs = [output]
    fs = [hadoop, "fs"]
    if run.outdir:
        commands += [[*fs, "-mv", run.outdir, work], [*fs, "-mv", inputs[0], parent or "."]]
    else:
        commands.append([*fs, "-cat", f"{inputs[0]}/part-*"])
    commands.append([*fs, "-rm", "-r", "-f", "-skipTrash", work])
    return list(map(shlex.join, commands))


def _declared_specs(
    stages: Sequence[Stage], reducers: int, splittable: bool
) -> Iterator[StageSpec]:
    """Yield a spec for each job from the stages alone, since a dry run has no bound plan."""
    number = 0
    for stage in stages:
        declared, partitions = stage.reducer, stage.reducers or reducers
        if declared is None:
            number += 1
            yield StageSpec(number, 0, 0, splittable or number > 1)
        while declared is not None:
            reducer = instance_of(Reducer, declared)
            partitions = partitions if reducer.key_fields else 1
            number += 1
            yield StageSpec(number, partitions, reducer.key_fields, splittable or number > 1)
            declared, partitions = reducer.final, 1


def _spec_of(step: Step) -> StageSpec:
    splittable = all(bound.layout.splittable for bound in step.mappers)
    if step.reduction is None:
        return StageSpec(step.number, 0, 0, splittable)
    key_fields = step.reduction.reducer.key_fields
    return StageSpec(step.number, step.reduction.partitions, key_fields, splittable)


def _job_name(run: Run, number: int, stages: int) -> str:
    return f"mr {os.path.basename(run.job.file or 'run')} ({number} of {stages})"


def _refuse_unreadable(run: Run) -> None:
    """Raise for an input that Hadoop would skip, or would read as raw bytes."""
    for split in run.splits:
        path = split.file.path
        if path.endswith(_NO_CODEC) or run.plan[0].mappers[split.source].layout.parts:
            raise MRError(f"Hadoop has no sure way to read {path}; load it with `mr import`")
        if is_hidden(os.path.basename(path)):
            raise MRError(f"Hadoop skips a name that starts with _ or a dot; rename {path}")


class Submission:
    """One run on Hadoop: it writes the bundle, and then runs a streaming job for each step."""

    def __init__(self, options: Options, run: Run, transaction: Transaction) -> None:
        assert isinstance(transaction, HadoopTransaction)
        if not (jar := installation.find_streaming_jar(options.streaming_jar)):
            raise MRError(installation.NO_JAR)
        _refuse_unreadable(run)
        self.run = run
        self.transaction: HadoopTransaction = transaction
        self.shell = transaction.shell
        scratch = os.path.join(transaction.scratch, "submission")
        os.mkdir(scratch)
        if not (hadoop := installation.find_command("hadoop")):
            raise MRError(installation.NO_HADOOP)
        self.builder = CommandBuilder(options, run, hadoop, jar, scratch)
        self.bundle = Bundle(run, options.include, has_environment=options.archive is not None)
        self.bundle.files["__main__.py"] = starter.__file__
        self.bundle.write(self.builder.bundle, {node.INPUTS: node.describe_inputs(run.splits)})
        # The globs that the next step reads.
        self.inputs: list[str] = []

    def run_step(self, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        # Hadoop fails on an empty .gz file, and would give each empty file a task.
        files = [split.file for split in splits if split.size and step.number == 1]
        self.inputs += dict.fromkeys(as_input(file.path) for file in files)
        if not self.inputs:
            return []
        run, directory = self.run, output.directory
        count = len(run.plan)
        failures = f"{self.transaction.remote_work}/{_FAILURES}/{step.number}"
        name = _job_name(run, step.number, count)
        command = self.builder.command(_spec_of(step), name, self.inputs, directory, failures)
        # Hadoop 3.3 takes a quote off the start of an argument, and would so cut a path at a space.
        command = [f" {word}" if word.startswith('"') else word for word in command]
        job = StreamingJob(f"stage {step.number} of {count}", bool(step.reduction), run.reporter)
        succeeded = job.run(command, self.builder.scratch, self.shell.properties)
        self.shell.verify(files)  # The tasks opened them by name, each in its own time.
        if not succeeded:
            raise monitor.failure_of(job, self.shell, failures, self.bundle.with_own_paths)
        self.inputs = [as_input(directory)]
        self.transaction.record_job_output(directory)
        tally = self._report(job, output)
        if output.stream:
            for chunk in self.shell.cat([f"{directory}/part-*"]):
                output.stream(chunk)
        return self._parts(directory, tally, bool(job.own_counters)) if output.kept else []

    def _report(self, job: StreamingJob, output: Output) -> Tally:
        """Pass a finished job's counts and rejects to the driver, and return its tally."""
        counters, directory = job.own_counters, output.directory
        tally = monitor.tally_of(counters)
        if not counters:
            self.run.reporter.warn("Hadoop gave no counters, so the totals are too low")
        reported = node.REPORTS in counters or not counters
        if reported:
            tally.absorb(monitor.read_reports(self.shell, f"{directory}/{node.REPORTS}"))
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
        """List a job's parts. Their numbers of records are known only if it was `counted`."""
        files = filter(None, self.shell.listing([directory]).entries.values())
        sizes = {os.path.relpath(file.path, directory): file.size for file in files}
        return [
            Part(
                name, tally.counts[node.PART, name_order(name)[0]] if counted else None, sizes[name]
            )
            for name in sorted(filter(is_part, sizes), key=name_order)
        ]


class CommandBuilder:
    """Builds `hadoop jar` commands, with the files that they name in the local `scratch`."""

    def __init__(self, options: Options, run: Run, hadoop: str, jar: str, scratch: str):
        self.hadoop, self.jar, self.scratch = hadoop, jar, scratch
        self.properties = _checked_properties(run.properties)
        python, archive = options.python, options.archive
        self.bundle = os.path.join(scratch, "bundle.zip")
        self.archives = {self.bundle: _BUNDLE_LINK}
        if archive is not None:
            path, link = _archive_and_link(os.fspath(archive))
            suffix = next(suffix for suffix in _ARCHIVE_SUFFIXES if path.endswith(suffix))
            # Hadoop takes no space or comma in the name.
            plain = os.path.join(scratch, f"environment{suffix}")
            os.symlink(os.path.abspath(path), plain)
            self.archives[plain] = link
            python = python or f"{link}/bin/python"
        self.python = os.fspath(python) if python else None

    def command(
        self, spec: StageSpec, name: str, inputs: Sequence[str], output: str, failures: str
    ) -> list[str]:
        """Return the command that runs one stage on the globs in `inputs`."""
        properties = {
            "mapreduce.job.name": name,
            "mapreduce.job.maps": 1,
            "stream.jobconf.truncate.limit": 20000,
            **self.properties,
            **_FIXED_PROPERTIES,
            _REDUCES: spec.reducers,
        }
        if not spec.splittable:
            properties[_SPLIT_SIZE] = 2**63 - 1
        task = f"{_quoted(self.python or 'python3')} -I -X utf8 {_BUNDLE_LINK}"
        streaming = ["-mapper", f"{task} map {spec.number}"]
        if spec.reducers:
            streaming += ["-reducer", f"{task} reduce {spec.number}"]
        if spec.reducers > 1:
            properties |= {
                _PARTITION[0]: f"-k1,{spec.key_fields}",
                _PARTITION[1]: spec.key_fields,
            }
            streaming += ["-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"]
        variables = {starter.FAILURES_VARIABLE: failures, starter.OUTPUT_VARIABLE: output}
        if not self.python:
            variables[starter.ANY_PYTHON_VARIABLE] = "1"
        for variable, value in variables.items():
            streaming += ["-cmdenv", f"{variable}={value.encode().hex()}"]
        streaming += ["-output", output]
        for glob in inputs[:_INPUTS_AS_ARGUMENTS]:
            streaming += ["-input", glob]

        archives = ",".join(f"{Path(path).as_uri()}#{link}" for path, link in self.archives.items())
        generic = [*self._more_inputs(inputs[_INPUTS_AS_ARGUMENTS:]), "-archives", archives]
        generic += installation.as_arguments(properties)
        return [self.hadoop, "jar", self.jar, *generic, *streaming]

    def _more_inputs(self, globs: Sequence[str]) -> list[str]:
        """Put inputs in a configuration file, and return the arguments that name it."""
        if not globs:
            return []
        listed = ",".join(re.sub(r"[\\,]", r"\\\g<0>", glob) for glob in globs)
        path = os.path.join(self.scratch, "inputs.xml")
        Path(path).write_text(
            "<configuration><property><name>mapreduce.input.fileinputformat.inputdir</name>"
            f"<value>{escape(listed)}</value></property></configuration>",
            encoding="utf-8",
        )
        return ["-conf", path]


def as_input(uri: str) -> str:
    """Escape a URI for `-input`, which splits at commas and then globs."""
    return paths.literal(uri).replace(",", r"{\,}")


def _checked_properties(properties: Mapping[str, object]) -> Mapping[str, object]:
    """Return the user's properties, after refusing any that would change the result."""
    for name, value in properties.items():
        if name in (_REDUCES, "mapred.reduce.tasks"):
            raise UsageError(f"leave out {name}, and use --reducers: some stages need just one")
        differs = name in _FIXED_PROPERTIES and str(value).lower() != _FIXED_PROPERTIES[name]
        if differs or name in _PARTITION or _REFUSED.fullmatch(name):
            raise UsageError(f"leave out {name}: the job's result depends on our setting of it")
    return properties


def _archive_and_link(given: str) -> tuple[str, str]:
    """Split `FILE#LINK` into the archive's path and the name that tasks find it under."""
    path, link = given, "env"
    if not os.path.exists(given) and (named := re.fullmatch(r"(.+)#([\w.-]+)", given, re.ASCII)):
        path, link = named[1], named[2]
    if not os.path.isfile(path):
        raise MRError(f"there is no archive {path}")
    if not path.endswith(_ARCHIVE_SUFFIXES):
        raise UsageError(f"Hadoop unpacks only {', '.join(_ARCHIVE_SUFFIXES)}, and not {path}")
    return path, link


def _quoted(word: str) -> str:
    """Quote a word for Streaming, which splits a command itself and knows no escapes."""
    if not re.search(r"""[\s'"]""", word):
        return word
    if '"' in word and "'" in word:
        raise UsageError(
            f"Hadoop cannot run a program with both kinds of quote in its name: {word}"
        )
    return f"'{word}'" if '"' in word else f'"{word}"'
