"""Turn an `MRJob` into a `Job` of ours, or refuse it by what cannot work."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mr_mrjob import tasks
from mr_mrjob.api import protocol
from mr_mrjob.api.compat import jobconf_from_dict, translate_jobconf_for_all_versions
from mr_mrjob.api.job import MRJob, has_python_mapper, link_name
from mr_mrjob.api.step import STEP_METHODS, MRStep
from mr_mrjob.raw_files import RawFiles
from mr_mrjob.surroundings import JobSetup
from mrcore import Job, Stage, UsageError

_REDUCES = "mapreduce.job.reduces"
_DEFAULT_FORMATS = {
    None,
    "org.apache.hadoop.mapred.TextInputFormat",
    "org.apache.hadoop.mapred.TextOutputFormat",
}
# Properties that change how lines are cut, sorted, partitioned or stored, and what to do instead.
_REFUSED_PROPERTIES = {
    r"comparator|partitioner|^stream\.(num\.|.*separator)|key\.field|key\.value\.fields": (
        "lines are always partitioned and sorted by their key. Use SORT_VALUES to sort the values"
    ),
    r"(input|output)\.?format\.class$|record\.delimiter|textoutputformat\.separator|lineinput": (
        "input and output are always lines of text"
    ),
    r"^(mapred\.output|mapreduce\.output\.fileoutputformat)\.compress": (
        "to compress the output, use --parts gzip"
    ),
}
# mrjob calls these to run a job, and nothing here does.
_RUNNING_METHODS = (
    *("execute", "run_job", "run_mapper", "run_combiner", "run_reducer"),
    *("map_pairs", "combine_pairs", "reduce_pairs"),
)


def translate(job: MRJob, arguments: Sequence[str]) -> Job:
    """Return the job that writes the lines which mrjob would."""
    steps = list(job.steps())
    jobconf = _as_texts({**job.jobconf(), **job.options.jobconf})
    if problems := list(_problems(job, steps, jobconf)):
        raise UsageError(f"{type(job).__name__} cannot run here: {'; '.join(problems)}")

    files = _files(job)
    archives = {link_name(path): _local_path(path) for path in job.archives()}
    setup = JobSetup(type(job), tuple(arguments), jobconf, job.options.cmdenv, files, archives)
    stages: list[Stage] = []
    for number, step in enumerate(steps):
        own_jobconf = {**jobconf, **_as_texts(step["jobconf"] or {})}
        stages += _stages(job, setup._replace(jobconf=own_jobconf), number, step)
    last: Any = stages[-1].reducer or stages[-1].mapper
    last.write_job_output()
    return Job(
        stages=stages,
        indir=job.options.args or None,
        format=RawFiles() if steps[0]["mapper_raw"] else "text",
        files=[*files.values(), *archives.values()],
        hadoop_options=_without_reducer_count(jobconf),
    )


def _stages(job: MRJob, setup: JobSetup, number: int, step: MRStep) -> Iterator[Stage]:
    """Yield the stage of a step, and before it that of its mapper's filter if it has one."""
    commands = {name: step[name] for name in STEP_METHODS if isinstance(step[name], str)}
    if step["mapper_pre_filter"]:
        yield Stage(tasks.FilterMapper(setup, number, commands))
        mapper: tasks.StepMapper = tasks.FilteredMapper(setup, number, commands)
    elif step["mapper_cmd"]:
        mapper = tasks.CommandMapper(setup, number, commands)
    elif step["mapper_raw"]:
        mapper = tasks.RawMapper(setup, number, commands)
    elif has_python_mapper(number, step):
        mapper = tasks.PythonMapper(setup, number, commands)
    else:
        mapper = tasks.SortingMapper(setup, number, commands)
    if not (step.has("combiner") or step.has("reducer")):
        yield Stage(mapper)
        return

    reducer = tasks.StepReducer(setup, number, commands)
    reducer.phase_name = "reducer" if step.has("reducer") else "combiner"
    mapper.shuffles = True
    mapper.combines = step.has("combiner") and step.has("reducer")
    mapper.sorts_values = bool(job.sort_values())
    is_command = any(name.startswith(reducer.phase_name) for name in commands)
    if not is_command and not _keys_are_text_before_tab(job, number, reducer.phase_name):
        # Different lines may decode to one key, so one call must see them all, in order.
        reducer.key_fields = 0
    reducers = jobconf_from_dict(setup.jobconf, _REDUCES)
    yield Stage(mapper, reducer, reducers=int(reducers) if reducers else None)


def _keys_are_text_before_tab(job: MRJob, number: int, phase: str) -> bool:
    """Whether the phase reads with a built-in protocol that takes its key from before the TAB."""
    read = job.pick_protocols(number, phase)[0]
    return getattr(read, "__func__", None) in (
        protocol.JSONProtocol.read,
        protocol.TextProtocol.read,
        protocol.BytesProtocol.read,
    )


def _problems(job: MRJob, steps: Sequence[Any], jobconf: Mapping[str, str]) -> Iterator[str]:
    """Yield each thing in the job that cannot work."""
    if not steps:
        yield "it has no steps, mapper or reducer"
    for number, step in enumerate(steps, 1):
        if not isinstance(step, MRStep):
            yield f"step {number} is a {type(step).__name__}, and only an MRStep can run"
            continue
        if step["mapper_raw"] and number > 1:
            yield f"step {number} has mapper_raw, which only the first step can have"
        yield from _property_problems(_as_texts(step["jobconf"] or {}), [step])
    yield from _property_problems(jobconf, [step for step in steps if isinstance(step, MRStep)])
    formats = {"INPUT": job.hadoop_input_format(), "OUTPUT": job.hadoop_output_format()}
    for direction, java_class in formats.items():
        if java_class not in _DEFAULT_FORMATS:
            yield f"HADOOP_{direction}_FORMAT is {java_class}, and only lines of text can be used"
    if job.partitioner():
        yield f"PARTITIONER is {job.partitioner()}, and lines are always partitioned by their key"
    if job.libjars():
        yield "it has LIBJARS, and no Java code can run"
    for method in _RUNNING_METHODS:
        if hasattr(job, method):
            yield f"it overrides {method}(), which only mrjob's own runner calls"


def _property_problems(jobconf: Mapping[str, str], steps: Sequence[MRStep]) -> Iterator[str]:
    for name, value in jobconf.items():
        for pattern, reason in _REFUSED_PROPERTIES.items():
            if re.search(pattern, name) and value != "false":
                yield f"its jobconf sets {name}, but {reason}"
    reducers = jobconf_from_dict(jobconf, _REDUCES)
    reduces = any(step.has("reducer") or step.has("combiner") for step in steps)
    if reducers is not None and reduces and not (reducers.isdecimal() and int(reducers)):
        yield f"its jobconf sets {_REDUCES} to {reducers!r} for a step that has a reducer"


def _as_texts(jobconf: Mapping[str, Any]) -> dict[str, str]:
    """Write values as Java would, and leave out those that are None."""
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in jobconf.items()
        if value is not None
    }


def _without_reducer_count(jobconf: Mapping[str, str]) -> dict[str, str]:
    """Each stage has its own count."""
    names = translate_jobconf_for_all_versions(_REDUCES)
    return {name: value for name, value in jobconf.items() if name not in names}


def _files(job: MRJob) -> dict[str, str]:
    """Return the path of each file of the tasks' working directory, by its name there."""
    uploads = [path for listed in job.options.upload_files for path in listed.split(",")]
    files: dict[str, str] = {}
    for listed in (*job.files(), *uploads, *job._mr_file_arguments):
        name, path = link_name(listed), _local_path(listed)
        if not os.path.samefile(files.setdefault(name, path), path):
            raise UsageError(f"{files[name]} and {path} would both be called {name} in a task")
    uploads = [path for listed in job.options.upload_dirs for path in listed.split(",")]
    for listed in (*job.dirs(), *uploads):
        root = _local_path(listed)
        for directory, _, names in os.walk(root, followlinks=True):
            for path in (os.path.join(directory, name) for name in names):
                files[os.path.join(link_name(listed), os.path.relpath(path, root))] = path
    return files


def _local_path(listed: str) -> str:
    path = listed.partition("#")[0].removeprefix("file://")
    if "://" in path:
        raise UsageError(f"the job's file {path} must be on this machine; copy it here first")
    if not os.path.exists(path):
        raise UsageError(f"the job needs {path}, and there is no such file")
    return os.path.abspath(path)
