"""Read what tasks on the nodes left for the client."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from mrcore.errors import MRError, WrongFormat
from mrcore.hadoop.monitor import StreamingJob
from mrcore.hadoop.shell import Shell
from mrcore.streaming.tally import Reject, Tally, TaskFailure


def _documents(shell: Shell, directory: str) -> list[dict[str, Any]]:
    lines = shell.fs_if_there("-cat", f"{directory}/*[0-9]")[0].splitlines()
    return [json.loads(line) for line in lines]


def tally_of(counts: Mapping[str, int]) -> Tally:
    tally = Tally()
    for name, count in counts.items():
        what, _, number = name.partition(" ")
        if number:
            tally.counts[what, int(number)] += count
    return tally


def read_reports(shell: Shell, directory: str) -> Tally:
    total = Tally()
    for report in _documents(shell, directory):
        tally = tally_of(report["counts"])
        tally.counters.update(report["counters"])
        tally.notes.update(report["notes"])
        tally.samples += map(Reject._make, report["samples"])
        tally.examples.update(report["examples"])
        total.absorb(tally)
    return total


def failure_of(
    job: StreamingJob, shell: Shell, directory: str, own_paths: Callable[[str], str]
) -> MRError:
    """The Python side of a failed job, if a task got far enough to tell it; else Hadoop's."""
    said = "\n".join(job.trouble)
    failures = _documents(shell, directory) if job.id and "state KILLED" not in said else []
    if "Task failed task_" in said:
        # Others may have failed once and then succeeded.
        failures = [f for f in failures if f["attempt"][8:].rpartition("_")[0] in said]
    if not failures:
        return MRError("\n".join([f"{job.label} failed on Hadoop:", *job.trouble[-8:], _hint(job)]))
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
    if any("Cannot run program" in line for line in job.trouble):
        return "The nodes lack that Python. Name theirs with --python, or ship one with --archive."
    if any("memory limit" in line for line in job.trouble):
        return "Give tasks more, as with -D mapreduce.map.memory.mb=4096 (or reduce.memory.mb)."
    if any("Timed out after" in line for line in job.trouble):
        return "One call of the job's code took longer than mapreduce.task.timeout allows."
    if job.application:
        return (
            "No task left a Python error. `mr doctor --engine hadoop` checks the nodes' Python;"
            f" the logs are at the tracking URL, or in: yarn logs -applicationId {job.application}"
        )
    return "No task left a Python error. `mr doctor --engine hadoop` checks the set-up."
