"""All that an engine needs to run a job's tasks, here or on another machine. It pickles."""

import os
import pickle
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mrcore.model.wire import Write
from mrcore.shipping.serializing import SerializedPlan
from mrcore.streaming.map_task import run_map
from mrcore.streaming.reading import Readable
from mrcore.streaming.reduce_task import run_reduce
from mrcore.streaming.tally import Tally
from mrcore.streaming.task import Task

BUNDLED = "tasks.pickle"


class Tasks(NamedTuple):
    """Each call is one task, with fresh copies of the components. Stages count from 1."""

    shipment: SerializedPlan
    # Paths on the machine that runs the task, by the names that `side_file` takes.
    side_files: dict[str, str]
    max_bad: int | None
    # For each task.
    memory: int
    limit: int | None = None

    @staticmethod
    def from_bundle(directory: str) -> "Tasks":
        """Load those of a `Bundle` that was unpacked there."""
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
    ) -> Tally:
        """`write` gets blocks of lines: the output, or what is to be shuffled."""
        limit = self.limit if stage == 1 else None
        # Half for the fold, half for the sort behind it.
        task = Task(self.side_files, self.max_bad, self.memory // 2, reject, limit, advance)
        run_map(self.shipment.open()[stage - 1], splits, write, task)
        return task.tally

    def reduce(self, stage: int, blocks: Iterable[bytes], write: Write) -> Tally:
        """`blocks` has the lines of one partition, sorted as bytes without their LF."""
        task = Task(self.side_files, self.max_bad, self.memory, lambda rejected: None)
        run_reduce(self.shipment.open()[stage - 1], blocks, write, task)
        return task.tally
