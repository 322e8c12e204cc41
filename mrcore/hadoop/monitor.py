"""Follow a streaming job: its client's log while it runs, and then the reports of its tasks."""

import contextlib
import json
import os
import re
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence

from mrcore.errors import MRError, WrongFormat
from mrcore.hadoop import assignments, installation
from mrcore.hadoop.node import COUNTER_GROUP
from mrcore.hadoop.shell import Shell
from mrcore.model import wire
from mrcore.reporter import Reporter
from mrcore.streaming.tally import Reject, Tally, TaskFailure

_JOB = re.compile(r"(?:Submitting tokens for job|Running job): (job_\w+)")
_URL = re.compile(r"The url to track the job: (\S+)")
_PROGRESS = re.compile(r" map (\d+)% reduce (\d+)%")
_ERROR = re.compile(
    r"^(Error|Caused by|Exception)\b|^[\w.]+(Exception|Error)\b| (ERROR|FATAL) |failed with state"
    r"|running .*beyond|Timed out after"
)


class StreamingJob:
    """One job, with the id, counters and errors that its client has logged."""

    def __init__(self, label: str, reduces: bool, reporter: Reporter) -> None:
        self.label, self.reduces, self.reporter = label, reduces, reporter
        self.id: str | None = None
        self.counters: dict[str, dict[str, int]] = {}
        self.errors: list[str] = []
        self._group: str | None = None

    @property
    def own_counters(self) -> dict[str, int]:
        return self.counters.get(COUNTER_GROUP, {})

    @property
    def application(self) -> str | None:
        """The job's id on YARN; a job in the local runner has none."""
        if not self.id or self.id.startswith("job_local"):
            return None
        return self.id.replace("job_", "application_")

    def run(self, command: Sequence[str], directory: str, properties: Sequence[str]) -> bool:
        """Run the client, and tell whether the job succeeded. An interrupt kills the job.

        The local job runner links the job's files into the client's `directory`.
        """
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=directory,
            env=installation.environment(),
            start_new_session=True,
        ) as client:
            assert client.stdout is not None
            try:
                for line in client.stdout:
                    self._parse_line(wire.decode(line).rstrip())
                if client.wait() == 0:
                    return True
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(client.pid, signal.SIGKILL)
                if not self.id and (match := _JOB.search(wire.decode(client.stdout.read()))):
                    self.id = match[1]
                self._kill(properties)
                raise
        if not any("failed with state" in line for line in self.errors):
            self._kill(properties)  # The client gave up, but the job may be running.
        return False

    def _parse_line(self, line: str) -> None:
        """Take what one line of the client's log says."""
        if "mapreduce.Job: Counters:" in line or re.search(r"\bJob\b.*: Counters: \d+$", line):
            self.counters, self._group = {}, ""
        elif self._group is not None and line.startswith("\t"):
            if not line.startswith("\t\t"):
                self._group = line.strip()
            elif counter := re.fullmatch(r"\t\t(.*)=(-?\d+)", line):
                self.counters.setdefault(self._group, {})[counter[1]] = int(counter[2])
        elif match := _JOB.search(line):
            self.id = match[1]
        elif (match := _URL.search(line)) and self.application:
            self.reporter.say(f"{self.label}: tracking URL {match[1]}")
        elif match := _PROGRESS.search(line):
            done = int(match[1]) + int(match[2]) if self.reduces else 2 * int(match[1])
            self.reporter.progress(self.label, done / 200)
            if not self.reporter.shows_progress:
                self.reporter.say(f"{self.label}:{match[0]}")
        elif _ERROR.search(line) and line not in self.errors:
            self.errors.append(line)

    def _kill(self, properties: Sequence[str]) -> None:
        """Kill the job on YARN, which would otherwise outlive its client."""
        if not self.application or not self.id:
            return
        self.reporter.say(f"killing {self.id}")
        # `mapred` lets the job clear its staging files first.
        for name, arguments in (
            ("mapred", ["job", *properties, "-kill", self.id]),
            ("yarn", ["application", *properties, "-kill", self.application]),
        ):
            program = installation.find_command(name)
            if program and not installation.call([program, *arguments]).returncode:
                return
        self.reporter.warn(f"it may still run; try: yarn application -kill {self.application}")


def _lines_in(shell: Shell, directory: str) -> list[bytes]:
    return shell.fs_if_there("-cat", f"{directory}/*[0-9]")[0].splitlines()


def tally_of(counts: Mapping[str, int]) -> Tally:
    """Return the counts in counters that are named `WHAT NUMBER`."""
    tally = Tally()
    for name, count in counts.items():
        what, _, number = name.partition(" ")
        if number:
            tally.counts[what, int(number)] += count
    return tally


def read_reports(shell: Shell, directory: str, key: bytes) -> Tally:
    """Return the sum of the tallies that tasks wrote to files, as counters could not hold them."""
    total = Tally()
    for line in _lines_in(shell, directory):
        total.absorb(assignments.from_line(line, key))
    return total


def failure_of(
    job: StreamingJob, shell: Shell, directory: str, own_paths: Callable[[str], str]
) -> MRError:
    """Return a failed job's error: a task's own, if one got far enough to write it, or Hadoop's."""
    said = "\n".join(job.errors)
    lines = _lines_in(shell, directory) if job.id and "state KILLED" not in said else []
    failures = list(map(json.loads, lines))
    if "Task failed task_" in said:
        # Others may have failed once and then succeeded.
        failures = [f for f in failures if f["attempt"][8:].rpartition("_")[0] in said]
    if not failures:
        return MRError("\n".join([f"{job.label} failed on Hadoop:", *job.errors[-8:], _hint(job)]))
    failure = failures[-1]
    if "lines" in failure:
        return WrongFormat(failure["advice"], failure["lines"])
    culprit = Reject._make(failure["culprit"]) if failure.get("culprit") else None
    culprit = culprit and culprit._replace(traceback=own_paths(culprit.traceback))
    advice = own_paths(failure["advice"])
    if "No module named" in f"{advice}{culprit}":
        advice += "\nTo ship a package to the nodes, use --include, or --archive if it is compiled."
    return TaskFailure(advice, culprit, list(map(Reject._make, failure.get("samples", ()))))


def _hint(job: StreamingJob) -> str:
    """Return advice on a failure that no task reported."""
    if any("Cannot run program" in line for line in job.errors):
        return "The nodes lack that Python. Name theirs with --python, or ship one with --archive."
    if any("memory limit" in line for line in job.errors):
        return "Give tasks more, as with -D mapreduce.map.memory.mb=4096 (or reduce.memory.mb)."
    if any("Timed out after" in line for line in job.errors):
        return "One call of the job's code took longer than mapreduce.task.timeout allows."
    if job.application:
        return (
            "No task left a Python error. `mr doctor --engine hadoop` checks the nodes' Python;"
            f" the logs are at the tracking URL, or in: yarn logs -applicationId {job.application}"
        )
    return "No task left a Python error. `mr doctor --engine hadoop` checks the set-up."
