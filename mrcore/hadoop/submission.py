"""Submit each step as one streaming job: build its `hadoop jar` command, and collect its output."""

import gzip
import os
import pickle
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from xml.sax.saxutils import escape

import attrs

from mrcore.errors import MRError, UsageError
from mrcore.hadoop import assignments, fs_commands, installation, monitor, node, paths, starter
from mrcore.hadoop.assignments import Assignment, Probe, Read, Rewrite
from mrcore.hadoop.monitor import StreamingJob
from mrcore.hadoop.store import HadoopTransaction
from mrcore.model import wire
from mrcore.model.components import Reducer
from mrcore.model.declaration import Stage, instance_of
from mrcore.run.engine import Output
from mrcore.run.planner import Run
from mrcore.shipping.bundle import Bundle
from mrcore.shipping.requirements import Requirements
from mrcore.shipping.serializing import JobPickler
from mrcore.storage.manifest import REJECTED, STAGES, Part, is_part, name_order
from mrcore.storage.splits import Split
from mrcore.storage.stores import StoredFile, Transaction
from mrcore.storage.writing import PartWriter
from mrcore.streaming.plan import Step
from mrcore.streaming.tally import Tally

_FAILURES = "_failures"
_GET_MODULE = "Install it on the nodes, name a Python that has it with --python, or use --archive."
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
_MAPS = "mapreduce.job.maps"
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
    # How its last tasks write the output, if they do: `node.WRITES_PARTS` or `node.STORES_PART`.
    flag: str = ""
    # Whether they upload their own files, so that Hadoop must write none.
    writes_files: bool = False


def commands_of(options: Options, run: Run) -> list[str]:
    """Return the commands of a dry run, without asking Hadoop anything.

    A real run also lists each input's files and checks its fields.
    """
    hadoop = installation.find_command("hadoop") or "hadoop"
    jar = installation.find_streaming_jar(options.streaming_jar) or "hadoop-streaming.jar"
    parent, name = os.path.split((run.outdir or "stdout").rstrip("/"))
    work = os.path.join(parent, f".{name}.mr-RUN")
    specs = list(_declared_specs(run.job.stages, run.reducers))
    inputs, commands = run.paths, []
    with tempfile.TemporaryDirectory(prefix="mr-") as scratch:
        builder = CommandBuilder(options, run, hadoop, jar, scratch)
        for spec in specs:
            last = spec is specs[-1]
            output = f"{work}/_new/{name}" if last else f"{work}/{STAGES}/{spec.number}"
            label = _job_name(run, f"{spec.number} of {len(specs)}")
            commands.append(builder.command(spec, label, inputs, output, f"{work}/{_FAILURES}"))
            inputs = [output]
    fs = [hadoop, "fs"]
    if run.outdir:
        commands += [[*fs, "-mv", run.outdir, work], [*fs, "-mv", inputs[0], parent or "."]]
    else:
        commands.append([*fs, "-cat", f"{inputs[0]}/part-*"])
    commands.append([*fs, "-rm", "-r", "-f", "-skipTrash", work])
    return list(map(shlex.join, commands))


def _declared_specs(stages: Sequence[Stage], reducers: int) -> Iterator[StageSpec]:
    """Yield a spec for each job from the stages alone, since a dry run has no bound plan."""
    number = 0
    for stage in stages:
        declared, partitions = stage.reducer, stage.reducers or reducers
        if declared is None:
            number += 1
            yield StageSpec(number, 0, 0)
        while declared is not None:
            reducer = instance_of(Reducer, declared)
            partitions = partitions if reducer.key_fields else 1
            number += 1
            yield StageSpec(number, partitions, reducer.key_fields)
            declared, partitions = reducer.final, 1


def _spec_of(step: Step) -> StageSpec:
    if step.reduction is None:
        return StageSpec(step.number, 0, 0)
    return StageSpec(step.number, step.reduction.partitions, step.reduction.reducer.key_fields)


def _job_name(run: Run, purpose: str) -> str:
    return f"mr {os.path.basename(run.job.file or 'run')} ({purpose})"


class Submission:
    """One run on Hadoop: it writes the bundle, and then runs a streaming job for each step."""

    def __init__(self, options: Options, run: Run, transaction: Transaction) -> None:
        assert isinstance(transaction, HadoopTransaction)
        if not (hadoop := installation.find_command("hadoop")):
            raise MRError(installation.NO_HADOOP)
        if not (jar := installation.find_streaming_jar(options.streaming_jar)):
            raise MRError(installation.NO_JAR)
        self.options, self.run = options, run
        self.transaction: HadoopTransaction = transaction
        self.shell = transaction.shell
        scratch = os.path.join(transaction.scratch, "submission")
        os.mkdir(scratch)
        self.builder = CommandBuilder(options, run, hadoop, jar, scratch)
        # Whether tasks have the part writer, and all that it needs.
        self.writes_parts = False
        # The output of the step before, if it ran.
        self._previous: list[str] = []

    def ship(self, splits: Sequence[Split], writer: PartWriter | None) -> bool:
        """Write the bundle, and ask a node for what it cannot hold. See `Engine.ship`."""
        run, options = self.run, self.options
        self._fed, self._opened = assignments.divide(run.plan[0], splits, self.shell)
        has_environment = options.archive is not None
        self.bundle = Bundle(run, options.include, has_environment, splits=splits, writer=writer)
        self.bundle.files["__main__.py"] = starter.__file__
        self._key = self.bundle.tasks.shipment.run_id
        extra = {
            node.INPUTS: node.describe_inputs(self._fed),
            node.DESTINATION: pickle.dumps(self.transaction.destination, protocol=4),
        }
        self.bundle.write(self.builder.bundle, extra | fs_commands.files_to_ship())

        self.writes_parts = self.bundle.tasks.writer is not None
        required = Requirements(run.plan[0], splits, writer if self.writes_parts else None)
        if required.modules and splits:
            probe = [Probe(required.modules)]
            where, missing = self._run_aside("checking a node", probe).findings[node.PROBED]
            self.writes_parts &= required.judge(missing, where, _GET_MODULE, run.reporter)
        return self.writes_parts

    def run_step(self, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        inputs = self._first_inputs() if step.number == 1 else self._previous
        if not inputs:
            return []
        directory = f"{self.transaction.remote_work}/_last" if output.writer else output.directory
        writes_files = bool(output.writer) or (step is self.run.plan[-1] and step.emits_lines)
        spec = _spec_of(step)._replace(writes_files=writes_files)
        if output.writer:
            spec = spec._replace(flag=node.WRITES_PARTS)
        elif output.kept and directory == self.transaction.remote_staged:
            spec = spec._replace(flag=node.STORES_PART)
        purpose = f"{step.number} of {len(self.run.plan)}"
        files = [split.file for split in splits if split.size and step.number == 1]
        job = self._run_job(spec, f"stage {purpose}", purpose, inputs, directory, files)
        self._previous = [as_input(directory)]
        tally = self._report(job, directory, output, writes_files)
        if output.writer:
            parts = _reported_parts(tally)
            if parts:
                self.transaction.record_job_output(output.directory)
            return parts
        self.transaction.record_job_output(directory)
        if output.stream:
            for chunk in self.shell.cat([f"{directory}/part-*"]):
                output.stream(chunk)
        return self._parts(directory, tally, bool(job.own_counters)) if output.kept else []

    def rewrite(self, writer: PartWriter, splits: Sequence[Split]) -> list[Part]:
        """Have tasks write parts again, with the column types that the writer has settled on."""
        pickled = JobPickler(writer, "the part writer").pickled
        groups = assignments.grouped(splits)
        work = [Rewrite(group, pickled, number) for number, group in enumerate(groups)]
        return _reported_parts(self._run_aside("settling column types", work))

    def _first_inputs(self) -> list[str]:
        """Return the globs of the files that Hadoop feeds, and of the assignments of the rest."""
        inputs = list(dict.fromkeys(as_input(split.file.path) for split in self._fed))
        # The client checks the versions after the job, which saves each task a second JVM.
        splits = [attrs.evolve(s, file=s.file._replace(version=None)) for s in self._opened]
        maps = str(self.run.properties.get(_MAPS, ""))
        groups = assignments.grouped(splits, int(maps) if maps.isdecimal() else None)
        # Hadoop numbers its tasks by size. Our numbers keep the input's order, but would clash.
        work = [Read(group, None if inputs else number) for number, group in enumerate(groups)]
        return [*inputs, self._assign("input", work)] if work else inputs

    def _assign(self, name: str, work: Sequence[Assignment]) -> str:
        """Upload a file for each assignment, and return their glob."""
        local = Path(self.builder.scratch, assignments.ASSIGNMENTS, name)
        local.mkdir(parents=True)
        for number, assignment in enumerate(work):
            # Hadoop never splits a .gz file.
            line = assignments.to_line(assignment, self._key)
            (local / f"{number:05d}.gz").write_bytes(gzip.compress(line))
        parent = f"{self.transaction.remote_work}/{assignments.ASSIGNMENTS}"
        self.shell.fs("-mkdir", "-p", parent)
        self.shell.fs("-put", "-d", local.as_uri(), parent)
        return as_input(f"{parent}/{name}")

    def _run_aside(self, purpose: str, work: Sequence[Assignment]) -> Tally:
        """Run assignments in a job that is no step, and return their reports."""
        name = purpose.replace(" ", "-")
        directory = f"{self.transaction.remote_work}/{name}"
        spec = StageSpec(1, 0, 0, writes_files=True)
        self._run_job(spec, purpose, purpose, [self._assign(name, work)], directory)
        return monitor.read_reports(self.shell, f"{directory}/{node.REPORTS}", self._key)

    def _run_job(
        self,
        spec: StageSpec,
        label: str,
        purpose: str,
        inputs: Sequence[str],
        directory: str,
        files: Sequence[StoredFile] = (),
    ) -> StreamingJob:
        """Run one streaming job. Raise its error, or `Replaced` if one of `files` has changed."""
        failures = f"{self.transaction.remote_work}/{_FAILURES}/{label.replace(' ', '-')}"
        name = _job_name(self.run, purpose)
        command = self.builder.command(spec, name, inputs, directory, failures)
        # Hadoop 3.3 takes a quote off the start of an argument, and would so cut a path at a space.
        command = [f" {word}" if word.startswith('"') else word for word in command]
        job = StreamingJob(label, bool(spec.reducers), self.run.reporter)
        succeeded = job.run(command, self.builder.scratch, self.shell.properties)
        self.shell.verify(files)  # The tasks opened them by name, each in its own time.
        if not succeeded:
            raise monitor.failure_of(job, self.shell, failures, self.bundle.with_own_paths)
        return job

    def _report(self, job: StreamingJob, directory: str, output: Output, has_files: bool) -> Tally:
        """Pass a finished job's counts and rejects to the driver, and return its tally."""
        counters = job.own_counters
        tally = monitor.tally_of(counters)
        if not counters:
            self.run.reporter.warn("Hadoop gave no counters, so the totals are too low")
        # Hadoop drops the counters of a reducer that had no input, but not its files.
        reported = has_files or node.REPORTS in counters or not counters
        if reported:
            tally.absorb(monitor.read_reports(self.shell, f"{directory}/{node.REPORTS}", self._key))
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
        escaped = {part.name: part for part in _reported_parts(tally)}
        parts = []
        for name in sorted(filter(is_part, sizes), key=name_order):
            records = tally.counts[node.PART, name_order(name)[0]] if counted else None
            part = escaped.get(name) or Part(name, None, None)
            parts.append(part._replace(records=records, size=sizes[name]))
        return parts


def _reported_parts(tally: Tally) -> list[Part]:
    """Return the parts that tasks have reported, in the order of the tasks."""
    keys = sorted(key for key in tally.findings if key[0] == node.PARTS)
    return [part for key in keys for part in tally.findings[key]]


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
            _MAPS: 1,
            "stream.jobconf.truncate.limit": 20000,
            **self.properties,
            **_FIXED_PROPERTIES,
            _REDUCES: spec.reducers,
        }
        task = f"{_quoted(self.python or 'python3')} -I -X utf8 {_BUNDLE_LINK}"
        arguments = f"{spec.number} {spec.flag}".strip()
        streaming = ["-mapper", f"{task} map {arguments}"]
        if spec.reducers:
            streaming += ["-reducer", f"{task} reduce {arguments}"]
        if spec.writes_files:
            streaming.append("-lazyOutput")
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
