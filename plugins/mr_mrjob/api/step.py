"""`mrjob.step`: the steps of a job."""

from typing import Any

# What a jar or Spark step has in its arguments.
INPUT = "<input>"
OUTPUT = "<output>"
GENERIC_ARGS = "<generic args>"

PHASES = ("mapper", "combiner", "reducer")
_SUFFIXES = ("", "_init", "_final", "_cmd", "_pre_filter")
# The arguments of an `MRStep` that are also methods of an `MRJob`.
STEP_METHODS = (*(phase + suffix for phase in PHASES for suffix in _SUFFIXES), "mapper_raw")


class StepFailedException(Exception):
    """Jobs that launch themselves import this. Nothing here raises it."""


class MRStep:
    """One MapReduce step. Each argument is a method of the job, a shell command or `jobconf`."""

    def __init__(self, **arguments: Any) -> None:
        for name in arguments:
            if name not in (*STEP_METHODS, "jobconf"):
                raise TypeError(f"MRStep() got an unexpected keyword argument {name!r}")
        self._arguments = {name: value for name, value in arguments.items() if value}
        if not any(map(self.has, PHASES)):
            raise ValueError("an MRStep needs a mapper, a combiner or a reducer")
        for phase in PHASES:
            others = [name for name in self._arguments if name.startswith(phase)]
            if self[f"{phase}_cmd"] and len(others) > 1:
                raise ValueError(f"an MRStep cannot have all of {', '.join(others)}")
        if self["mapper_raw"] and (self["mapper"] or self["mapper_pre_filter"]):
            raise ValueError("an MRStep with mapper_raw can have no mapper or mapper_pre_filter")

    def __getitem__(self, name: str) -> Any:
        return self._arguments.get(name)

    def has(self, phase: str) -> bool:
        """Whether anything is given for the mapper, the combiner or the reducer."""
        return any(name.startswith(phase) for name in self._arguments)


class _UnsupportedStep:
    """A step that can be declared, so that the job is refused by the step's name."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass


class JarStep(_UnsupportedStep):
    """Runs a jar."""


class SparkStep(_UnsupportedStep):
    """Runs a method of the job that uses PySpark."""


class SparkJarStep(_UnsupportedStep):
    """Runs a jar on Spark."""


class SparkScriptStep(_UnsupportedStep):
    """Runs a PySpark script."""
