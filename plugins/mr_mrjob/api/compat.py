"""`mrjob.compat`: Hadoop's properties, by their names in Hadoop 1 or later."""

import os
from collections.abc import Mapping
from typing import Any

# The two names of each property that jobs read or set.
_SYNONYMS = [
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.map.tasks", "mapreduce.job.maps"),
    ("mapred.output.compress", "mapreduce.output.fileoutputformat.compress"),
    ("mapred.output.dir", "mapreduce.output.fileoutputformat.outputdir"),
    ("mapred.reduce.tasks", "mapreduce.job.reduces"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("user.name", "mapreduce.job.user.name"),
]
_NAMES = {name: pair for pair in _SYNONYMS for name in pair}


def translate_jobconf_for_all_versions(variable: str) -> list[str]:
    """Return every name of a property, the given one first."""
    return list(dict.fromkeys([variable, *_NAMES.get(variable, ())]))


def jobconf_from_dict(jobconf: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """Return a property's value, under any of its names."""
    for synonym in translate_jobconf_for_all_versions(name):
        if synonym in jobconf:
            return jobconf[synonym]
    return default


def jobconf_from_env(variable: str, default: Any = None) -> Any:
    """Return a property of the running task, such as `mapreduce.map.input.file`."""
    for synonym in translate_jobconf_for_all_versions(variable):
        value = os.environ.get(synonym.replace(".", "_"))
        if value is not None:
            return value
    return default


get_jobconf_value = jobconf_from_env
