"""What a job's code finds around it in a task: its arguments, environment and working directory."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from mr_commands.program import environment, output_of
from mr_mrjob.api.job import MRJob
from mrcore import Mapper, MRError, Reducer, encode

# Tracebacks show the job's own frames, and not these.
__tracebackhide__ = True


class JobSetup(NamedTuple):
    """What a task needs to make the job again."""

    job_class: type[MRJob]
    arguments: tuple[str, ...]
    jobconf: Mapping[str, str]
    cmdenv: Mapping[str, str]
    # The side file behind each name in the working directory. Archives are unpacked there.
    files: Mapping[str, str]
    archives: Mapping[str, str]


def temporary_directory(component: Mapper | Reducer) -> str | None:
    """Return a directory that is removed even if the task is killed, or None if TMPDIR is one."""
    return component.task_config().get("mapreduce.task.tmp.dir")


class Surroundings:
    """Sets the task's properties in the environment, and makes its working directory.

    Job code runs inside `with`, which changes to that directory. The task itself stays where it
    was, since it may open input by relative paths.
    """

    def __init__(self, setup: JobSetup, component: Mapper | Reducer, input_uri: str = "") -> None:
        self._setup, self._component = setup, component
        self._jobs: list[MRJob] = []
        config = {**setup.jobconf, **component.task_config()}
        if input_uri:
            config["mapreduce.map.input.file"] = input_uri
        self._outer_variables = dict(os.environ)
        os.environ.update(environment(config), **setup.cmdenv)
        self._outer_directory = os.getcwd()
        self._directory = None
        if setup.files or setup.archives:
            self._directory = tempfile.TemporaryDirectory(
                prefix="mr-task-", dir=temporary_directory(component)
            )
            self._fill(self._directory.name)

    def _fill(self, directory: str) -> None:
        for name, side_file in self._setup.files.items():
            source, target = self._component.side_file(side_file), os.path.join(directory, name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with open(source, "rb") as file:
                is_program = file.read(4).startswith((b"#!", b"\x7fELF"))
            if is_program:
                # A file loses its mode on the way to a node.
                os.chmod(shutil.copyfile(source, target), 0o700)
            else:
                os.symlink(source, target)
        for name, side_file in self._setup.archives.items():
            shutil.unpack_archive(
                self._component.side_file(side_file), os.path.join(directory, name)
            )

    def __enter__(self) -> None:
        if self._directory:
            os.chdir(self._directory.name)

    def __exit__(self, *error: object) -> None:
        if self._directory:
            os.chdir(self._outer_directory)

    def new_job(self, step: int, phase: str) -> MRJob:
        """Make an instance of the job for one phase, as each is a process of its own in mrjob."""
        job = self._setup.job_class([f"--step-num={step}", f"--{phase}", *self._setup.arguments])
        self._jobs.append(job)
        return job

    def close(self) -> None:
        """Pass the counters on to the task, and undo the rest."""
        for job in self._jobs:
            for name, amount in job._mr_counters.items():
                self._component.increment(name, amount)
        for name in os.environ.keys() - self._outer_variables.keys():
            del os.environ[name]
        os.environ.update(self._outer_variables)
        if self._directory:
            self._directory.cleanup()


class Command:
    """A `_cmd` or `_pre_filter` of a step. Its input waits in a temporary file until it runs."""

    def __init__(self, command: str, is_filter: bool, component: Mapper | Reducer) -> None:
        # A filter is part of a shell pipeline, and grep exits with 1 when nothing matches.
        self._argv = ["sh", "-c", f"{command} || [ $? = 1 ]"] if is_filter else shlex.split(command)
        self._component = component
        self._input = tempfile.TemporaryFile()  # noqa: SIM115

    def feed(self, lines: Iterable[str]) -> None:
        try:
            self._input.writelines(encode(f"{line}\n") for line in lines)
        except OSError as error:
            # Or --max-bad would let a full disk pass for bad records.
            raise MRError(f"cannot keep a command's input in TMPDIR: {error}") from None

    def run(self) -> Iterator[str]:
        """Yield the lines that the command writes."""
        with self._input:
            self._input.seek(0)
            yield from output_of(self._argv, self._input, os.environ, {}, self._component.increment)
