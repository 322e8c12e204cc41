"""Use the running SparkContext, or start one that leaves nothing behind."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, NamedTuple

from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway

from mrcore import MRError, UsageError

SPARK_ERRORS = (Py4JError, PySparkException)
# Held while a context is ours, so that no other thread uses one that is about to stop.
_owning = threading.RLock()
_LOG_LEVEL = "spark.log.level"
_SEE_LOG = f"For its log, add -D {_LOG_LEVEL}=INFO."
_OVERHEAD = "spark.executor.memoryOverhead"
# With any of these, the user has sized the executors' containers.
_CONTAINER_SIZES = (_OVERHEAD, f"{_OVERHEAD}Factor", "spark.executor.pyspark.memory")
_MOST_LINES = 12
_SECONDS_TO_EXIT = 30


class SparkFailed(MRError):
    """Spark gave a job up, for a reason of its own or after retrying a task."""


class SparkSettings(NamedTuple):
    """What the user has asked of Spark."""

    name: str
    master: str | None
    python: str | os.PathLike[str] | None
    properties: Mapping[str, object]
    # The bytes that each task's Python process may take.
    task_memory: int = 0

    @property
    def configuration(self) -> dict[str, str]:
        """Return Spark's properties as text, with those that the flags stand for."""
        flags = {"spark.master": self.master, "spark.pyspark.python": self.python}
        given = {**self.properties, **{name: value for name, value in flags.items() if value}}
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in given.items()
            if name.startswith("spark.")
        }


@contextlib.contextmanager
def spark_context(settings: SparkSettings, warn: Callable[[str], None]) -> Iterator[SparkContext]:
    """Give the running context, or else one that lasts for this block."""
    with _owning:
        if not (running := SparkContext._active_spark_context):
            with _started(settings) as context:
                yield context
            return
    actual = dict(running.getConf().getAll()) | {"spark.pyspark.python": running.pythonExec}
    unmet = {name: v for name, v in settings.configuration.items() if actual.get(name) != v}
    if _without_retries(running.master) == _without_retries(unmet.get("spark.master", "")):
        unmet.pop("spark.master", None)
    if "spark.master" in unmet:
        raise UsageError(
            f"a Spark session is running on {running.master}, not on {unmet['spark.master']}."
            " Leave out the master, or stop that session first."
        )
    for name in unmet:
        warn(f"{name} has no effect on a running Spark session; set it where that is created")
    yield running


def _without_retries(master: str) -> str:
    """Return a master's URL without what `_adjustments` adds to a local one."""
    return "local[1]" if master == "local" else re.sub(r"^(local\[[^,]+),.*", r"\1]", master)


@contextlib.contextmanager
def _started(settings: SparkSettings) -> Iterator[SparkContext]:
    """Start Spark with its log hidden, and turn its failures into short errors."""
    if {"SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"} & os.environ.keys() and not settings.master:
        raise UsageError("Spark Connect cannot run these tasks, as it has no RDDs; give --master")
    given = settings.configuration
    conf = SparkConf(loadDefaults=False)
    if not SparkContext._gateway and "PYSPARK_GATEWAY_PORT" not in os.environ:
        conf.setAppName(settings.name)
    conf.setAll([("spark.ui.showConsoleProgress", "false"), *given.items()])
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())
        if threading.current_thread() is threading.main_thread():
            # PySpark sets a handler that needs its context.
            stack.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        try:
            if not SparkContext._gateway:
                stack.enter_context(_java(conf, 2 if _LOG_LEVEL in given else log))
            with warnings.catch_warnings():
                # PySpark remarks on the version of pandas, which no task uses.
                warnings.simplefilter("ignore", FutureWarning)
                conf.setAll(_adjustments(given, settings.task_memory).items())
                context = SparkContext(conf=conf)
        except SPARK_ERRORS as error:
            said = _read(log)
            cause = _reason_for_stop(said) or _summary(
                error if isinstance(error, Py4JError) else said or error
            )
            raise MRError(f"Spark did not start:\n{cause}\n{_SEE_LOG}") from None
        stack.callback(_stop, context)
        usual = sys.executable if re.match(r"local(\[|$)", context.master) else context.pythonExec
        context.pythonExec = context.getConf().get(
            "spark.pyspark.python", os.environ.get("PYSPARK_PYTHON", usual)
        )
        try:
            yield context
        except (SparkFailed, *SPARK_ERRORS) as error:
            # What a job says of a context that has stopped under it is beside the point.
            if reason := _reason_for_stop(_read(log)):
                raise MRError(f"Spark at {context.master} stopped: {reason}") from None
            failure = error if isinstance(error, SparkFailed) else failed(error)
            raise MRError(f"{failure}\n{_SEE_LOG}") from None


def _adjustments(given: Mapping[str, str], task_memory: int) -> dict[str, str]:
    """Return the properties that our tasks need, given the user's and the site's. Java must run."""
    conf = SparkConf().setAll(given.items())
    master = conf.get("spark.master", "")
    if local := re.fullmatch(r"local(?:\[(\d+|\*)\])?", master):
        # Local mode tries a task once, unless the master says otherwise.
        return {"spark.master": f"local[{local[1] or 1},{conf.get('spark.task.maxFailures', '4')}]"}
    if not master.startswith(("yarn", "k8s://")) or any(map(conf.contains, _CONTAINER_SIZES)):
        return {}
    # A container is killed if it outgrows its heap and overhead, and tasks run outside the heap.
    # spark.executor.pyspark.memory would do too, but it also limits their address space.
    heap = conf._jconf.getSizeAsMb("spark.executor.memory", "1g")
    cores, cpus = (
        conf._jconf.getInt(name, 1) for name in ("spark.executor.cores", "spark.task.cpus")
    )
    for_java = max(384, heap // 10)  # Spark's default.
    return {_OVERHEAD: f"{for_java + max(1, cores // cpus) * (task_memory >> 20)}m"}


@contextlib.contextmanager
def _java(conf: SparkConf, log: IO[bytes] | int) -> Iterator[None]:
    """Start the JVM, and stop it at the end.

    PySpark would keep it, and with it one run's properties, for all later sessions.
    """
    gateway = launch_gateway(conf, {"stdout": log, "stderr": log})
    SparkContext._ensure_initialized(gateway=gateway)
    try:
        yield
    finally:
        if gateway.proc:  # Or it is spark-submit's.
            SparkContext._gateway = SparkContext._jvm = None
            gateway.shutdown()
            gateway.proc.stdin.close()
            try:
                gateway.proc.wait(_SECONDS_TO_EXIT)
            except subprocess.TimeoutExpired:
                gateway.proc.kill()


def _stop(context: SparkContext) -> None:
    # If the JVM has died, that is the error to show.
    with contextlib.suppress(*SPARK_ERRORS, OSError), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        context.stop()


def _read(log: IO[bytes]) -> str:
    # The JVM shares the file's position, and may still write.
    return os.pread(log.fileno(), os.fstat(log.fileno()).st_size, 0).decode(errors="replace")


def _reason_for_stop(log: str) -> str | None:
    """Return why the cluster ended the application, as when no master answers."""
    found = re.search(r"Application has been killed\. Reason: (.*)", log)
    return found and found[1]


def failed(error: Exception) -> SparkFailed:
    if isinstance(error, ConnectionError | Py4JNetworkError):
        return SparkFailed("Spark failed: its driver's JVM has ended.")
    return SparkFailed(f"Spark failed: {_summary(error)}")


def _summary(error: Any) -> str:
    """Return an error of Spark's without the frames of Java and of PySpark."""
    text = str(error).partition("Driver stacktrace")[0]
    text = re.sub(r"^An error occurred while calling .*\n: ", "", text)
    text = text.replace("Traceback (most recent call last):", "")
    lines = dict.fromkeys(re.findall(r"^(?!WARNING: )\S.*", text, re.MULTILINE))
    return "\n".join(list(lines)[:_MOST_LINES])
