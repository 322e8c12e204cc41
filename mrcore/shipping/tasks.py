"""All that an engine needs to run a job's tasks, here or on another machine. It pickles."""

import contextlib
import os
import pickle
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from mrcore.model.wire import Write
from mrcore.shipping.serializing import SerializedPlan
from mrcore.streaming.map_task import run_map
from mrcore.streaming.plan import Step
from mrcore.streaming.reading import Readable
from mrcore.streaming.reduce_task import run_reduce
from mrcore.streaming.tally import Tally
from mrcore.streaming.task import Task

BUNDLED = "tasks.pickle"


class Tasks(NamedTuple):
    """Runs one task for each call, with fresh copies of the components. Stages count from 1."""

    shipment: SerializedPlan
    # Paths on the machine that runs the task, by the names that `side_file` takes.
    side_files: dict[str, str]
    max_bad: int | None
    # For each task.
    memory: int
    limit: int | None = None
    # What components get from `task_config`. These replace the values that a task works out.
    config: Mapping[str, str] = {}

    @staticmethod
    def from_bundle(directory: str) -> "Tasks":
        """Load the tasks of a `Bundle` that was unpacked in a directory."""
        with open(os.path.join(directory, BUNDLED), "rb") as file:
            tasks: Tasks = pickle.load(file)

        def unpacked(places: dict[str, str]) -> dict[str, str]:
            return {name: os.path.join(directory, place) for name, place in places.items()}

        shipment = tasks.shipment._replace(files=unpacked(tasks.shipment.files))
        return tasks._replace(shipment=shipment, side_files=unpacked(tasks.side_files))

    def map(
        self,
        stage: int,
        splits: Iterable[Readable],
        write: Write,
        reject: Write,
        advance: Callable[[int], None] = lambda size: None,
        *,
        number: int = 0,
    ) -> Tally:
        """Run the stage's map task of that `number`.

        `write` gets blocks of lines: the output, or what is to be shuffled.
        """
        step = self.shipment.open()[stage - 1]
        limit = self.limit if stage == 1 else None
        # Half for the fold, half for the sort behind it.
        task = Task(self.side_files, self.max_bad, self.memory // 2, reject, limit, advance)
        task.config = self._task_config(step, True, number)
        run_map(step, splits, write, task)
        return task.tally

    def reduce(
        self, stage: int, blocks: Iterable[bytes], write: Write, *, number: int = 0
    ) -> Tally:
        """Reduce the partition of that `number`, whose lines are sorted as bytes without LF."""
        step = self.shipment.open()[stage - 1]
        task = Task(self.side_files, self.max_bad, self.memory, lambda rejected: None)
        task.config = self._task_config(step, False, number)
        run_reduce(step, blocks, write, task)
        return task.tally

    def _task_config(self, step: Step, is_map: bool, number: int) -> dict[str, str]:
        """Return the properties that Hadoop would give this task, with ids in its form."""
        job = f"local{int.from_bytes(self.shipment.run[:4], 'big')}_{step.number:04d}"
        task = f"{job}_{'m' if is_map else 'r'}_{number:06d}"
        return {
            "mapreduce.job.id": f"job_{job}",
            "mapreduce.job.reduces": str(step.reduction.partitions if step.reduction else 0),
            "mapreduce.task.id": f"task_{task}",
            "mapreduce.task.attempt.id": f"attempt_{task}_0",
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": str(number),
            **self.config,
        }


def job_config(properties: Mapping[str, object]) -> dict[str, str]:
    """Return the job's properties as text, and the directory that relative inputs start from."""
    config = {}
    with contextlib.suppress(FileNotFoundError):  # The directory may have been removed.
        config["mapreduce.job.working.dir"] = f"file://{os.getcwd()}"
    for name, value in properties.items():
        config[name] = str(value).lower() if isinstance(value, bool) else str(value)
    return config
