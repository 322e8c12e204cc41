"""The Spark engine and its options. Listing it imports neither PySpark nor what needs that."""

import contextlib
import importlib.util
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from mrcore import UsageError, printable
from mrcore.run.engine import ReportPython
from mrcore.seams import Engine, Output, Part, Run, Split, Step, Transaction, Trial

if TYPE_CHECKING:
    from mr_spark.session import SparkSettings

_INSTALL = 'run `pip install ".[spark]"` in your clone of MRToolkit'


def _about(metavar: str, help: str) -> dict[str, str]:
    return {"metavar": metavar, "help": f"Spark: {help}"}


@attrs.define(slots=False)
class SparkEngine(Engine):
    """Apache Spark, on a file system that all nodes share. Executors need only PySpark."""

    name = "spark"
    takes_properties = True

    master: Any = attrs.field(
        default=None, metadata=_about("URL", "the cluster.  [default: Spark's own, or local[*]]")
    )
    shared_dir: Any = attrs.field(
        default=None,
        metadata=_about(
            "DIR", "for working files.  [default: MR_SHARED_DIR, beside -o, or TMPDIR]"
        ),
    )
    python: Any = attrs.field(
        default=None, metadata=_about("PATH", "the executors' Python.  [default: python3]")
    )
    include: Sequence[str] = attrs.field(
        default=(), metadata=_about("PACKAGE", "also ship this package. May repeat.")
    )

    def check(self, run: Run) -> None:
        _require_pyspark()
        for path in (*run.paths, run.outdir or ""):
            if path == "-":
                raise UsageError("Spark cannot read stdin; save it first, as with `mr import`")
            if not run.store(path).seekable:
                raise UsageError(
                    f"--engine spark cannot reach {printable(path)}: it takes s3:// and a file"
                    " system that all nodes mount. Mount the store, or use another engine."
                )

    def describe(self, run: Run) -> Iterable[str]:
        from mr_spark.payload import pack

        yield from super().describe(run)
        with tempfile.TemporaryDirectory(prefix="mr-spark-") as directory:
            pack(run, directory, self.include)

    @contextlib.contextmanager
    def started(self, run: Run, transaction: Transaction) -> Iterator[None]:
        from mr_spark.payload import pack, shared_directory
        from mr_spark.session import spark_context
        from mr_spark.steps import StepRunner

        # Beside the output, the executors' parts reach their place by a rename.
        usual = transaction.directory if run.outdir else transaction.scratch
        with shared_directory(self._shared_parent(usual)) as shared:
            payload = pack(run, shared, self.include)
            self._shared = shared
            with spark_context(self._settings(run), run.reporter.warn) as context:
                self._steps = StepRunner(run, context, payload, transaction)
                self._steps.check_executors()
                yield

    def task_directories(self, transaction: Transaction) -> tuple[str, str]:
        return self._shared, transaction.staged

    def run_step(self, run: Run, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        return self._steps.run_step(step, splits, output)

    def _shared_parent(self, usual: str) -> str:
        return os.fspath(self.shared_dir or os.environ.get("MR_SHARED_DIR") or usual)

    def _settings(self, run: Run) -> "SparkSettings":
        from mr_spark.session import SparkSettings

        for name in run.settings.properties:
            if not name.startswith("spark."):
                run.reporter.warn(f"-D {name} has no effect: Spark's properties start with spark.")
        name = os.path.basename(run.job.file or "") or type(run.plan[0].mappers[0].mapper).__name__
        return SparkSettings(
            f"mr {name}", self.master, self.python, run.properties, run.tasks.memory
        )

    def diagnose(self, trial: Trial | None) -> Iterator[tuple[str, str]]:
        yield from _installation()
        if trial:
            _require_pyspark()
            yield from self._try_cluster(trial)

    def _try_cluster(self, trial: Trial) -> Iterator[tuple[str, str]]:
        """Run a tiny job, and yield what it shows of the cluster."""
        from mr_spark.payload import shared_directory
        from mr_spark.session import SparkSettings, spark_context

        settings = SparkSettings("mr doctor", self.master, self.python, trial.store.properties)
        parent = self._shared_parent(tempfile.gettempdir())
        with shared_directory(parent) as shared, spark_context(settings, print) as context:
            yield "spark", f"{context.version} on {context.master}"
            probe = os.path.join(shared, "probe")
            Path(probe).write_text("probe\n")
            (node,) = trial.run(ReportPython, probe)
        yield "shared files", f"{parent}, which {node.host} reads and writes"
        yield "nodes' python", f"{node.version} ({node.executable} on {node.host})"


def _installation() -> Iterator[tuple[str, str]]:
    """Yield where PySpark and Java are, without importing or starting either."""
    from importlib import metadata

    spec = importlib.util.find_spec("pyspark")
    if not spec:
        yield "pyspark", f"missing; only --engine spark needs it: {_INSTALL}"
        return
    version = "Spark's own"
    with contextlib.suppress(metadata.PackageNotFoundError):
        version = metadata.version("pyspark")
    yield "pyspark", f"{version} ({os.path.dirname(spec.origin or '')})"
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(os.path.join(home, "bin", "java") if home else "java")
    yield "java", java or "missing; --engine spark needs it on PATH or in JAVA_HOME"


def _require_pyspark() -> None:
    if not importlib.util.find_spec("pyspark"):
        raise UsageError(f"--engine spark needs PySpark: {_INSTALL}")
