"""All that an engine needs to run a job's tasks, here or on another machine. It pickles."""

import contextlib
import os
import pickle
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from mrcore.model import zones
from mrcore.model.wire import Write
from mrcore.shipping import capture_globals, jobfile
from mrcore.shipping.capture_globals import Variable
from mrcore.shipping.serializing import JobPickler
from mrcore.storage.writing import PartWriter
from mrcore.streaming.map_task import run_map
from mrcore.streaming.plan import Plan, Step
from mrcore.streaming.reading import Readable
from mrcore.streaming.reduce_task import run_reduce
from mrcore.streaming.tally import Tally
from mrcore.streaming.task import Task

BUNDLED = "tasks.pickle"

# Which process has the variables of which run. A fork inherits this, but imports the job again.
_restored: set[tuple[int, bytes]] = set()


class SerializedPlan(NamedTuple):
    """A pickled plan, and all that another process needs to load it."""

    pickled: bytes
    # The modules that the pickle names, and the files of those that `import` cannot find.
    modules: frozenset[str]
    files: dict[str, str]
    preparations: dict[str, jobfile.Prepare]
    # Why the plan cannot leave this process, if it cannot.
    local_only_reason: str | None
    zones: dict[str, bytes]
    # Those that may have changed since their modules were imported.
    variables: list[Variable]
    # Only its first four bytes are ever shown, so it also serves as a secret of the run.
    run_id: bytes

    def open(self) -> Plan:
        """Return a fresh copy of the plan, after loading the job's code and variables."""
        zones.known.update(self.zones)
        if not self.local_only_reason:
            jobfile.restore(self.files, self.preparations)
        if (os.getpid(), self.run_id) not in _restored:
            _restored.add((os.getpid(), self.run_id))
            for variable in self.variables:
                variable.restore()
        plan: Plan = pickle.loads(self.pickled)
        return plan

    def for_other_machines(self) -> "SerializedPlan":
        """Keep only the variables that the client has changed.

        The others then have the node's own value, such as a path made from `__file__`.
        """
        changed = capture_globals.changed(self.variables, self.files)
        modules = self.modules.union(*(variable.modules for variable in changed))
        return self._replace(variables=changed, modules=modules)


def ship(plan: Plan, by_value: Any = None) -> SerializedPlan:
    """Serialize a plan with the variables that its code reads. See `JobPickler` for `by_value`."""
    pickler = JobPickler(plan, "a component, after bind(),", by_value)
    files, local_only_reason = pickler.locate()
    variables = [] if local_only_reason else capture_globals.capture(pickler.definitions, files)
    for variable in variables:
        if not variable.pickled:
            local_only_reason = f"{variable.name} is set after import, to what cannot be pickled"
    run_id = os.urandom(20)
    _restored.add((os.getpid(), run_id))
    preparations = jobfile.preparations_for(files)
    modules = frozenset(pickler.named).union(JobPickler(preparations, "a job file's loader").named)
    return SerializedPlan(
        pickler.pickled,
        modules,
        files,
        preparations,
        local_only_reason,
        dict(zones.known),
        variables,
        run_id,
    )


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
    # The pickled part writer, in a bundle that has one.
    writer: bytes | None = None

    @staticmethod
    def from_bundle(directory: str) -> "Tasks":
        """Load the tasks of a `Bundle` that was unpacked in a directory."""
        with open(os.path.join(directory, BUNDLED), "rb") as file:
            tasks: Tasks = pickle.load(file)

        def unpacked(places: dict[str, str]) -> dict[str, str]:
            return {name: os.path.join(directory, place) for name, place in places.items()}

        shipment = tasks.shipment._replace(files=unpacked(tasks.shipment.files))
        return tasks._replace(shipment=shipment, side_files=unpacked(tasks.side_files))

    def load_writer(self, pickled: bytes | None = None) -> PartWriter:
        """Return the bundle's part writer, or a later state of it, set up for this machine."""
        self.shipment.open()  # The job's file may define its encoding.
        writer: PartWriter = pickle.loads(pickled or self.writer or b"")
        writer.side_files = {name: self.side_files[name] for name in writer.side_files}
        return writer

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
        job = f"local{int.from_bytes(self.shipment.run_id[:4], 'big')}_{step.number:04d}"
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
