"""`mrjob.job`: the class that a job subclasses. It only declares; `mr_mrjob.tasks` runs it."""

import argparse
import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, NoReturn

from mr_mrjob.api import protocol
from mr_mrjob.api.step import STEP_METHODS, MRStep, SparkStep
from mr_mrjob.api.util import to_lines
from mrcore import MRError, UsageError

__all__ = ["MRJob", "MRStep", "UsageError"]

# optparse named its types with strings.
_OPTPARSE_TYPES = {
    "choice": str,
    "float": float,
    "int": int,
    "long": int,
    "str": str,
    "string": str,
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{self.prog}: {message}")


class MRJob:
    """A job of mappers, combiners and reducers, which yield pairs of a key and a value."""

    INPUT_PROTOCOL: Any = protocol.RawValueProtocol
    INTERNAL_PROTOCOL: Any = protocol.JSONProtocol
    OUTPUT_PROTOCOL: Any = protocol.JSONProtocol
    SORT_VALUES: bool | None = None
    JOBCONF: dict[str, Any] = {}
    ARCHIVES: Sequence[str] = ()
    DIRS: Sequence[str] = ()
    FILES: Sequence[str] = ()
    LIBJARS: Sequence[str] = ()
    HADOOP_INPUT_FORMAT: str | None = None
    HADOOP_OUTPUT_FORMAT: str | None = None
    PARTITIONER: str | None = None

    def __init__(self, args: Sequence[str] | None = None) -> None:
        self._mr_counters: Counter[str] = Counter()
        # The options that name files, and the paths that they were given.
        self._mr_file_options: list[str] = []
        self._mr_file_arguments: list[str] = []
        self.arg_parser = self.option_parser = _ArgumentParser(
            prog=type(self).__name__, add_help=False, conflict_handler="resolve"
        )
        self._add_standard_arguments()
        self.configure_args()
        self.configure_options()
        self.load_options(list(args or ()))

    # Steps

    def mapper(self, key: Any, value: Any) -> Iterator[protocol.Pair]:
        yield key, value

    def reducer(self, key: Any, values: Iterator[Any]) -> Iterator[protocol.Pair]:
        for value in values:
            yield key, value

    combiner = reducer

    def _nothing(self) -> None:
        """Stands for each method that a job may override, so that `super()` finds one."""

    mapper_init = mapper_final = mapper_cmd = mapper_pre_filter = mapper_raw = _nothing
    combiner_init = combiner_final = combiner_cmd = combiner_pre_filter = _nothing
    reducer_init = reducer_final = reducer_cmd = reducer_pre_filter = spark = _nothing

    def steps(self) -> Sequence[Any]:
        """Return the job's steps. By default, one step of the methods that it overrides."""
        if self._overrides("spark"):
            return [SparkStep(self.spark)]
        methods = {name: getattr(self, name) for name in STEP_METHODS if self._overrides(name)}
        for name in methods:
            if name.endswith(("_cmd", "_pre_filter")):
                methods[name] = methods[name]()
        return [MRStep(**methods)] if any(methods.values()) else []

    def _overrides(self, name: str) -> bool:
        return getattr(getattr(self, name), "__func__", None) is not getattr(MRJob, name)

    @classmethod
    def mr(cls, mapper: Any = None, reducer: Any = None, **others: Any) -> MRStep:
        """The older way to write `MRStep`."""
        return MRStep(mapper=mapper, reducer=reducer, **others)

    # Counters and status

    def increment_counter(self, group: object, counter: object, amount: int = 1) -> None:
        """Add to the job's counter `group.counter`."""
        if not isinstance(amount, int):
            raise TypeError(f"the amount of a counter must be an integer, not {amount!r}")
        self._mr_counters[f"{group}.{counter}"] += amount

    def set_status(self, msg: object) -> None:
        """Do nothing: a task tells its engine by itself that it is alive."""

    @property
    def stderr(self) -> BinaryIO:
        return sys.stderr.buffer

    @property
    def stdout(self) -> NoReturn:
        raise MRError("a job cannot write to self.stdout; yield its output")

    # Arguments

    def _add_standard_arguments(self) -> None:
        add = self.arg_parser.add_argument
        add("args", nargs="*", help="Input paths, in place of -i.")
        add("-D", "--jobconf", action="append", default=[], metavar="KEY=VALUE")
        add("--cmdenv", action="append", default=[], metavar="KEY=VALUE")
        add("--file", "--files", dest="upload_files", action="append", default=[], metavar="PATH")
        add("--dir", "--dirs", dest="upload_dirs", action="append", default=[], metavar="PATH")
        add("--step-num", type=int, default=0, help=argparse.SUPPRESS)
        for phase in ("mapper", "combiner", "reducer"):
            add(f"--{phase}", dest=f"run_{phase}", action="store_true", help=argparse.SUPPRESS)
        self.arg_parser.set_defaults(runner=None, output_dir=None, quiet=False, verbose=False)

    def configure_args(self) -> None:
        """Override to add options, with `add_passthru_arg` and `add_file_arg`."""

    def configure_options(self) -> None:
        """The older name of `configure_args`."""

    def add_passthru_arg(self, *flags: str, **settings: Any) -> argparse.Action:
        """Add an option, as `argparse` does. Every task gets it too."""
        return self.arg_parser.add_argument(*flags, **settings)

    def add_file_arg(self, *flags: str, **settings: Any) -> None:
        """Add an option that names a file, which tasks find in their working directory."""
        self._mr_file_options.append(self.add_passthru_arg(*flags, **settings).dest)

    def add_passthrough_option(self, *flags: str, **settings: Any) -> None:
        """Add an option, as `optparse` does."""
        self.add_passthru_arg(*flags, **_from_optparse(settings))

    def add_file_option(self, *flags: str, **settings: Any) -> None:
        """Add an option that names a file, as `optparse` does."""
        self.add_file_arg(*flags, **_from_optparse(settings))

    def pass_arg_through(self, opt_str: str) -> None:
        """Do nothing: tasks get every argument."""

    pass_through_option = pass_arg_through

    def load_options(self, args: list[str]) -> None:
        """The older name of `load_args`."""
        self.load_args(args)

    def load_args(self, args: list[str]) -> None:
        """Parse the arguments into `self.options`."""
        self.options = self.arg_parser.parse_args(args)
        self.args = self.options.args
        for name in ("jobconf", "cmdenv"):
            setattr(self.options, name, self._key_values(getattr(self.options, name)))
        for name in self._mr_file_options:
            given = getattr(self.options, name)
            paths = [given] if isinstance(given, str) else given or []
            self._mr_file_arguments += filter(None, paths)
            if given and self.is_task():
                names = [link_name(path) for path in paths]
                setattr(self.options, name, names[0] if isinstance(given, str) else names)

    def _key_values(self, pairs: list[str]) -> dict[str, str]:
        for pair in pairs:
            if "=" not in pair:
                self.arg_parser.error(f"write KEY=VALUE, not {pair!r}")
        return dict(pair.split("=", 1) for pair in pairs)

    def is_task(self) -> bool:
        return bool(
            self.options.run_mapper or self.options.run_combiner or self.options.run_reducer
        )

    # Protocols

    def input_protocol(self) -> Any:
        return self.INPUT_PROTOCOL()

    def internal_protocol(self) -> Any:
        return self.INTERNAL_PROTOCOL()

    def output_protocol(self) -> Any:
        return self.OUTPUT_PROTOCOL()

    def pick_protocols(
        self, step_num: int, step_type: str
    ) -> tuple[Callable[[bytes], protocol.Pair], Callable[[Any, Any], bytes]]:
        """Return the functions with which one phase of a step reads and writes its lines.

        The first phase that is written in Python reads the input protocol, and the last one writes
        the output protocol. A combiner reads and writes what its mapper writes.
        """
        phases = list(_python_phases(self.steps()))
        phase = (step_num, "mapper" if step_type == "combiner" else step_type)
        if phase not in phases:
            lines = protocol.RawValueProtocol()
            return lines.read, lines.write
        reader = self.input_protocol() if phase == phases[0] else self.internal_protocol()
        writer = self.output_protocol() if phase == phases[-1] else self.internal_protocol()
        return (writer if step_type == "combiner" else reader).read, writer.write

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[protocol.Pair]:
        read = self.output_protocol().read
        return (read(line.rstrip(b"\r\n")) for line in to_lines(chunks))

    # Settings, each of which a job may give as a constant or compute

    def sort_values(self) -> bool | None:
        return self.SORT_VALUES

    def jobconf(self) -> dict[str, Any]:
        return dict(self.JOBCONF)

    def archives(self) -> list[str]:
        return self._beside_script(self.ARCHIVES)

    def dirs(self) -> list[str]:
        return self._beside_script(self.DIRS)

    def files(self) -> list[str]:
        return self._beside_script(self.FILES)

    def libjars(self) -> list[str]:
        return self._beside_script(self.LIBJARS)

    def hadoop_input_format(self) -> str | None:
        return self.HADOOP_INPUT_FORMAT

    def hadoop_output_format(self) -> str | None:
        return self.HADOOP_OUTPUT_FORMAT

    def partitioner(self) -> str | None:
        return self.PARTITIONER

    @classmethod
    def mr_job_script(cls) -> str:
        return inspect.getfile(cls)

    def _beside_script(self, paths: Sequence[str]) -> list[str]:
        if isinstance(paths, str):
            raise UsageError(f"{type(self).__name__} must list its files, as in [{paths!r}]")
        directory = os.path.dirname(self.mr_job_script())
        expanded = (os.path.expanduser(os.path.expandvars(path)) for path in paths)
        return [path if "://" in path else os.path.join(directory, path) for path in expanded]

    # Launching

    @classmethod
    def run(cls) -> None:
        """Do nothing: `mr run` launches the job, even if its file has no main guard."""

    def make_runner(self) -> NoReturn:
        raise MRError("make_runner() is not supported; launch the job with `mr run JOB.py`")


def link_name(path: str) -> str:
    """Return what a task calls a file that is listed as `path` or `path#name`."""
    path, _, name = path.partition("#")
    return name or os.path.basename(os.path.abspath(path))


def has_python_mapper(number: int, step: MRStep) -> bool:
    """Whether the step decodes its input. One with only a reducer just sorts the lines before."""
    has_mapper = number == 0 or step.has("mapper") or step.has("combiner")
    return has_mapper and not step["mapper_cmd"]


def _python_phases(steps: Sequence[MRStep]) -> Iterator[tuple[int, str]]:
    for number, step in enumerate(steps):
        if has_python_mapper(number, step):
            yield number, "mapper"
        if step.has("reducer") and not step["reducer_cmd"]:
            yield number, "reducer"


def _from_optparse(settings: dict[str, Any]) -> dict[str, Any]:
    if isinstance(settings.get("type"), str):
        settings["type"] = _OPTPARSE_TYPES[settings["type"]]
    if settings.get("help"):
        settings["help"] = settings["help"].replace("%", "%%").replace("%%default", "%(default)s")
    return settings
