"""Run a streaming job's client, follow its log, and kill the job if we are interrupted."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Sequence

from mrcore.hadoop import installation
from mrcore.hadoop.node import COUNTER_GROUP
from mrcore.model import wire
from mrcore.reporter import Reporter

_JOB = re.compile(r"(?:Submitting tokens for job|Running job): (job_\w+)")
_URL = re.compile(r"The url to track the job: (\S+)")
_PROGRESS = re.compile(r" map (\d+)% reduce (\d+)%")
_TROUBLE = re.compile(
    r"^(Error|Caused by|Exception)\b|^[\w.]+(Exception|Error)\b| (ERROR|FATAL) |failed with state"
    r"|running .*beyond|Timed out after"
)


class StreamingJob:
    def __init__(self, label: str, reduces: bool, reporter: Reporter) -> None:
        self.label, self.reduces, self.reporter = label, reduces, reporter
        self.id: str | None = None
        self.counters: dict[str, dict[str, int]] = {}
        self.trouble: list[str] = []
        self._group: str | None = None

    @property
    def own_counters(self) -> dict[str, int]:
        return self.counters.get(COUNTER_GROUP, {})

    @property
    def application(self) -> str | None:
        """The job's id on YARN; a job in the local runner has none."""
        on_yarn = self.id and not self.id.startswith("job_local")
        return self.id.replace("job_", "application_") if self.id and on_yarn else None

    def run(self, command: Sequence[str], directory: str, properties: Sequence[str]) -> bool:
        """The local job runner links the job's files into the client's `directory`."""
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
                    self._follow(wire.decode(line).rstrip())
                if client.wait() == 0:
                    return True
            except BaseException:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(client.pid, signal.SIGKILL)
                if not self.id and (match := _JOB.search(wire.decode(client.stdout.read()))):
                    self.id = match[1]
                self._kill(properties)
                raise
        if not any("failed with state" in line for line in self.trouble):
            self._kill(properties)  # The client gave up, but the job may be running.
        return False

    def _follow(self, line: str) -> None:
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
        elif _TROUBLE.search(line) and line not in self.trouble:
            self.trouble.append(line)

    def _kill(self, properties: Sequence[str]) -> None:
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
