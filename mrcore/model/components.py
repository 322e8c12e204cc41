"""The base classes of mappers, reducers and aggregators."""

import inspect
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from mrcore.errors import MRError, unknown
from mrcore.model.records import Fields, Names, Record

Emitted = Record | tuple[Any, ...] | Iterable[Record | tuple[Any, ...] | None] | None
Method = TypeVar("Method", bound=Callable[..., Any])


def passthrough(method: Method) -> Method:
    """Promise that `process` or `reduce` only returns its input, so that tasks may skip the call.

    The fields named in `emits` are then copied straight across. An override drops the promise.
    """
    return _marked(method, "passthrough")


def pure(method: Method) -> Method:
    """Promise that what `process` returns and counts depends only on its input's fields.

    A task may then call it once for each distinct input. An override drops the promise.
    """
    return _marked(method, "pure")


def batched(method: Method) -> Method:
    """Mark a method that does for many records what `process` or `add` does for one.

    In a mapper, it takes a dict from each name in `fields` to a list of texts, and returns what to
    emit. If it raises, `process` gets those records.

    In a reducer, it takes `Groups`. It returns a list of their states, or else `Groups` of the
    rows that `add` must still get. In an aggregator, it takes `Groups` and returns their states.

    A subclass that overrides the plain method does not inherit the batched one.
    """
    return _marked(method, "batched")


def _marked(method: Method, mark: str) -> Method:
    setattr(method, mark, True)
    return method


class Groups(NamedTuple):
    """Rows of a reducer's input as columns of texts, which its converters are known to take."""

    size: int
    # For each row: its group, from 0 up to `size`, and the number of records that it stands for.
    numbers: Sequence[int]
    times: Sequence[int]
    columns: Mapping[str, Sequence[str]]


class TaskContext(NamedTuple):
    """The parts of a running task that its components can reach."""

    output: type[Record]
    counters: Counter[str]
    side_files: Mapping[str, str]
    memory: int
    config: dict[str, str]


class Component:
    """The base of mappers and reducers: their fields, their life cycle and their counters."""

    fields: Fields | None = None
    emits: Fields | None = None
    # If set, it emits one field, which is written as a whole line with no escapes. Only the last
    # component of a job may set this.
    emits_lines: bool = False
    # What messages call it, if not by the name of its class.
    display_name: str | None = None
    _mr_task: TaskContext | None = None

    def bind(self, input_names: Names) -> Fields | None:
        """Run once before the job. It may set `fields`, and returns the output names.

        With no output names, the output has the input's fields.
        """
        return self.emits

    def begin(self) -> Emitted:
        """Run in each task that has input, before the first record."""
        return None

    def end(self) -> Emitted:
        """Run in each task that has input, after the last record."""
        return None

    def new_output(self) -> Record:
        """Make an empty output record."""
        return self._mr_running().output()

    def increment(self, name: str, n: int = 1) -> None:
        """Add to a counter of the job."""
        self._mr_running().counters[str(name)] += n

    def side_file(self, name: str | os.PathLike[str]) -> str:
        """Return the path, on this machine, of one of the job's `files`."""
        files = self._mr_running().side_files
        name = os.fspath(name)
        if name not in files:
            # A Path drops the "./" that the job may have listed.
            listed = {os.path.normpath(path): path for path in files}
            name = listed.get(os.path.normpath(name), name)
        if name not in files:
            raise MRError(
                f"{unknown('side file', name, files)} List it in the job's `files`, or use --file."
            )
        return files[name]

    def side_files(self) -> Mapping[str, str]:
        """Return the paths, on this machine, of all the job's `files`, by name."""
        return self._mr_running().side_files

    def task_memory(self) -> int:
        """Return how many bytes of `--memory` are this task's."""
        return self._mr_running().memory

    def task_config(self) -> Mapping[str, str]:
        """Return the job's properties and this task's, under Hadoop's names on every engine.

        A mapper's include `mapreduce.map.input.file`, the URI of the file that it is reading.
        """
        return self._mr_running().config

    def _mr_running(self) -> TaskContext:
        if self._mr_task is None:
            raise MRError("counters, side files and outputs exist only in a task; use begin()")
        return self._mr_task


class Mapper(Component):
    """The logic for one record. Declare `fields` and `emits`, and write `process`."""

    # If set, `begin` and `end` run for each input file, as on Hadoop, where a task reads just one.
    restarts_per_file: bool = False
    # If that is set too, they also run for an input file that is empty.
    runs_on_empty_files: bool = False

    def process(self, input: Record, output: Record) -> Emitted:
        """Return one record, None, or a list or generator of records."""
        raise NotImplementedError


class Foldable:
    """A result built from partial states. It may not depend on their order or grouping."""

    def start(self) -> Any:
        """Return the state of no records. States must be picklable."""
        raise NotImplementedError

    def add(self, state: Any, record: Any) -> Any:
        """Return the state with one more record.

        Take a third argument, `times=1`, to get equal records in one call.
        """
        raise NotImplementedError

    def merge(self, a: Any, b: Any) -> Any:
        """Return the state of both states' records. Either may be changed and reused."""
        raise NotImplementedError

    def finish(self, key: Any, state: Any) -> Any:
        """Return a reducer's records for the group, or an aggregator's value."""
        raise NotImplementedError

    @property
    def takes_times(self) -> bool:
        """Whether `add` takes equal records in one call."""
        return "times" in inspect.signature(self.add).parameters


class Reducer(Component, Foldable):
    """The logic for one group. Write `reduce`, or `start`, `add`, `merge` and `finish`."""

    key_fields: int = 1
    order: Sequence[str] = ()
    final: "Reducer | type[Reducer] | None" = None

    # If set, `add` gets a list with one record per entry, each bound by name, in place of `fields`.
    views: Sequence[Fields] | None = None
    # If set, records gain the field `input` after the key: their input's position in `indir`.
    tagged: bool = False
    # The names that each input's mapper emits. The engine sets this before `bind`.
    upstream: Sequence[tuple[str, ...]] = ()

    def reduce(self, key: Any, records: Iterator[Record]) -> Emitted:
        """Return or yield the records for one group."""
        state = self.start()
        for record in records:
            state = self.add(state, record)
        emitted: Emitted = self.finish(key, state)
        return emitted

    def result_types(self, input_types: Mapping[str, str]) -> Mapping[str, str | None]:
        """Return the types of output fields that `emits` does not declare. It runs after `bind`.

        Types go by their names in a manifest. None leaves a field's type to be inferred.
        """
        return {}


class Aggregator(Foldable):
    """One value per group. Its `fields` bind by name, and `finish` returns the value."""

    fields: Fields = ()

    def bind(self, input_names: Names) -> None:
        """Run once before the job. It may set `fields`."""

    def result_type(self, input_types: Mapping[str, str]) -> str | None:
        """Return the name of the result's type, such as "int", or None to have it inferred."""
        return None


def name_of(component: object) -> str:
    """Return what messages call a component."""
    name = getattr(component, "display_name", None)
    return name if isinstance(name, str) else type(component).__name__


def overrides(component: object, base: type, method: str) -> bool:
    """Return whether a component's class replaces a method of `base`."""
    return getattr(type(component), method) is not getattr(base, method)


def is_combinable(reducer: Reducer) -> bool:
    """Return whether a reducer folds states, so that map tasks can combine its input."""
    return not overrides(reducer, Reducer, "reduce")


def is_passthrough(method: Callable[..., Any]) -> bool:
    return hasattr(method, "passthrough")


def is_pure(method: Callable[..., Any]) -> bool:
    return hasattr(method, "pure")


def batch_method(component: object, *plain: str) -> Callable[[Any], Any] | None:
    """Return the method marked `@batched`, unless a subclass overrides one of the `plain` ones."""
    for owner in (component, *type(component).__mro__):
        members = vars(owner)
        for name, member in members.items():
            if inspect.isfunction(member) and hasattr(member, "batched"):
                method: Callable[[Any], Any] = getattr(component, name)
                return method
        if members.keys() & plain:
            break
    return None
