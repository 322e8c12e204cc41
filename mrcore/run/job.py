"""The class that users subclass to declare a job."""

import contextlib
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from mrcore.errors import UsageError, unknown
from mrcore.model.components import Mapper, Reducer
from mrcore.model.declaration import (
    Input,
    JobSpec,
    Stage,
    as_paths,
    as_tuple,
    check_count,
    check_options,
)
from mrcore.model.derived import Derived
from mrcore.model.importer import Importer
from mrcore.model.typos import lint_warnings

PathLike = str | os.PathLike[str]

if TYPE_CHECKING:
    from typing import ParamSpec, Protocol, overload

    from mrcore.run.result import Result
    from mrcore.run.settings import Settings

    _Keywords = ParamSpec("_Keywords")

    class _Run(Protocol[_Keywords]):
        """The type of `Job.run`: it takes the core's settings, and with `engine` any others."""

        @overload
        def __call__(self, *args: _Keywords.args, **settings: _Keywords.kwargs) -> Result: ...
        @overload
        def __call__(self, *, engine: str, **settings: Any) -> Result: ...

    def _typed_like(cls: Callable[_Keywords, object]) -> Callable[[object], _Run[_Keywords]]: ...

    _takes_settings = _typed_like(Settings)
else:

    def _takes_settings(method):
        """Tell type checkers that a method's keyword arguments are the fields of `Settings`."""
        return method


class Job:
    """A job: its input, its mapper and reducer (or `stages`), and where its output goes.

    Declare the settings in a subclass, or pass them: `Job(mapper=..., indir=...)`.
    """

    mapper: Mapper | type[Mapper] | None = None
    reducer: Reducer | type[Reducer] | None = None
    stages: Sequence[Stage] | None = None
    indir: PathLike | Input | Sequence[PathLike | Input] | None = None
    outdir: PathLike | None = None
    format: str | Importer | type[Importer] | None = None
    reducers: int = 1
    files: PathLike | Sequence[PathLike] = ()
    hadoop_options: Mapping[str, object] = {}
    parts: str | None = None
    partition_by: str | Sequence[str] | None = None
    # Fields that the first stage's input gains. Each may use the ones before it.
    derived: Sequence[Derived] = ()

    def __init__(self, **settings: Any) -> None:
        for name, value in settings.items():
            if name not in Job.__annotations__:
                raise UsageError(unknown("setting", name, Job.__annotations__))
            # Past any property of this name that a subclass has.
            self.__dict__[name] = value

    @_takes_settings
    def run(self, **settings: Any) -> "Result":
        """Run the job. The settings are the options of `mr run`, such as `engine="hadoop"`.

        With no output directory, or `outdir="-"`, the records are only in the result.
        """
        from mrcore.reporter import Reporter
        from mrcore.run.launch import launch
        from mrcore.run.settings import Settings
        from mrcore.run.stats import recording

        reporter = Reporter()
        with recording(reporter, settings) as record:
            result = launch(
                job_spec(self, reporter.warn), Settings.checked(**settings), reporter, None
            )
            reporter.log_all(result.messages())
            record(result)
        return result


def job_spec(job: Job, warn: Callable[[str], object] | None = None) -> JobSpec:
    """Check a job's declaration, and return it in the one form that the planner takes."""
    name = type(job).__name__
    warnings = list(lint_warnings(type(job), Job))
    check_count("reducers", job.reducers, 1)
    check_options(job.hadoop_options)
    stages = _stages_of(job)
    warnings += _component_warnings(job, stages)
    partition_by = job.partition_by
    if not all(isinstance(field, str) for field in as_tuple(partition_by)):
        warnings.append(f"{name}.partition_by is ignored, as it does not name fields")
        partition_by = None
    if warn:
        for warning in dict.fromkeys(warnings):
            warn(warning)
    module = sys.modules.get(type(job).__module__)
    return JobSpec(
        stages=tuple(stages),
        indir=job.indir,
        outdir=job.outdir,
        format=job.format,
        reducers=job.reducers,
        files=as_paths("files", job.files),
        hadoop_options=job.hadoop_options,
        file=None if type(job) is Job else getattr(module, "__file__", None),
        parts=job.parts if isinstance(job.parts, str) else None,
        partition_by=partition_by,
        derived=_field_source(job),
    )


def _stages_of(job: Job) -> Sequence[Stage]:
    name = type(job).__name__
    if job.stages is None:
        return [Stage(job.mapper, job.reducer)]
    if job.mapper or job.reducer:
        raise UsageError(f"{name} has `stages`, so its mapper and reducer belong in a Stage")
    if not isinstance(job.stages, list | tuple) or {type(each) for each in job.stages} != {Stage}:
        raise UsageError(f"{name}.stages must be a list of Stage(mapper, reducer)")
    return job.stages


def _component_warnings(job: Job, stages: Sequence[Stage]) -> Iterator[str]:
    """Yield warnings about attributes of the job's mappers and reducers that would be ignored."""
    inputs = [entry.mapper for entry in as_tuple(job.indir) if isinstance(entry, Input)]
    finals = [getattr(stage.reducer, "final", None) for stage in stages]
    for used in (*inputs, *finals, *(component for stage in stages for component in stage)):
        kind = used if isinstance(used, type) else type(used)
        for base in (Mapper, Reducer):
            if issubclass(kind, base):
                yield from lint_warnings(kind, base)


def _field_source(job: Job) -> Callable[[], Sequence[Derived]]:
    """Return a function that gives the job's own fields, and that can be shipped to a task."""
    fields = inspect.getattr_static(job, "derived")
    if isinstance(fields, property):
        # A property may be for anything, so an error in it is not ours to raise.
        with contextlib.suppress(Exception):
            fields = job.derived
    if isinstance(fields, Derived):
        return partial(tuple, [fields])
    # A job may have an attribute of this name for a purpose of its own.
    if not isinstance(fields, list | tuple) or not any(isinstance(f, Derived) for f in fields):
        return tuple
    if not all(isinstance(field, Derived) for field in fields):
        raise UsageError(f"{type(job).__name__}.derived must be a list of mrcore.Derived")
    if fields is getattr(type(job), "derived", None):
        # By way of the class, so that the functions may be lambdas.
        return partial(getattr, type(job), "derived")
    return partial(tuple, fields)
