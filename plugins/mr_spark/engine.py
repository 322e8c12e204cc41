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

from mrcore import UsageError
from mrcore.run.engine import ReportPython
from mrcore.seams import Engine, Output, Part, Run, Split, Step, Transaction, Trial
from mrcore.storage.writing import PartWriter

if TYPE_CHECKING:
    from mr_spark.session import SparkSettings

_INSTALL = 'run `pip install ".[spark]"` in your clone of MRToolkit'


def _about(metavar: str, help: str) -> dict[str, str]:
    return {"metavar": metavar, "help": f"Spark: {help}"}


@attrs.define(slots=False)
class SparkEngine(Engine):
    """Apache Spark, on HDFS, S3 or a shared file system. Executors need only PySpark."""

    name = "spark"
    takes_properties = True
    uses_part_writer = True
    stores_plain_parts = True

    master: Any = attrs.field(
        default=None,
        metadata=_about("URL", "run on this cluster.  [default: Spark's own, or local[*]]"),
    )
    shared_dir: Any = attrs.field(
        default=None,
        metadata=_about(
            "DIR",
            "keep working files in this directory or URL.  [default: MR_SHARED_DIR, or beside -o]",
        ),
    )
    python: Any = attrs.field(
        default=None,
        metadata=_about("PATH", "run this Python on the executors.  [default: python3]"),
    )
    include: Sequence[str] = attrs.field(
        default=(), metadata=_about("PACKAGE", "also ship this package. May repeat.")
    )

    def check(self, run: Run) -> None:
        _require_pyspark()
        if "-" in run.paths:
            raise UsageError("Spark cannot read stdin; save it first, as with `mr import`")

    def describe(self, run: Run) -> Iterable[str]:
        from mr_spark.payload import pack

        yield from super().describe(run)
        pack(run, self.include, run.splits)

    @contextlib.contextmanager
    def started(self, run: Run, transaction: Transaction) -> Iterator[None]:
        from mr_spark.workspace import workspace

        self._transaction = transaction
        # Spark starts in `ship`, and so stops before its workspace is removed.
        with contextlib.ExitStack() as self._stack:
            self._workspace = self._stack.enter_context(workspace(run, transaction, self._shared()))
            yield

    def ship(self, run: Run, splits: Sequence[Split], writer: PartWriter | None) -> bool:
        from mr_spark.payload import pack
        from mr_spark.session import spark_context
        from mr_spark.steps import StepRunner
        from mr_spark.workspace import is_remote

        output = self._transaction.destination if is_remote(run.outdir) else None
        stores = [place.store for place in (self._workspace, output) if place]
        payload = pack(run, self.include, splits, writer, stores)
        context = self._stack.enter_context(spark_context(self._settings(run), run.reporter.warn))
        self._steps = StepRunner(run, context, payload, self._workspace, output)
        self._stack.callback(self._steps.close)
        self._steps.check_executors(splits)
        return self._steps.uses_writer

    def run_step(self, run: Run, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        is_output = output.kept and output.directory == self._transaction.staged
        return self._steps.run_step(step, splits, output, is_output)

    def locate(self, split: Split) -> Split:
        return self._steps.locate(split)

    def rewrite(
        self, run: Run, writer: PartWriter, splits: Sequence[Split], directory: str
    ) -> list[Part]:
        # A local output is known to be in the executors' reach only if their files are beside it.
        is_shared = self._workspace.directory.startswith(os.path.realpath(directory) + os.sep)
        if self._steps.uses_writer and (self._steps.output or is_shared):
            return self._steps.rewrite(writer, splits, directory)
        return super().rewrite(run, writer, splits, directory)

    def _shared(self) -> str | None:
        return os.fspath(self.shared_dir or os.environ.get("MR_SHARED_DIR") or "") or None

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
        from mr_spark.executor import NotShared
        from mr_spark.session import SparkSettings, spark_context
        from mr_spark.workspace import is_remote, shared_directory

        settings = SparkSettings("mr doctor", self.master, self.python, trial.store.properties)
        given = self._shared()
        parent = given if given and not is_remote(given) else tempfile.gettempdir()
        with shared_directory(parent) as shared, spark_context(settings, print) as context:
            yield "spark", f"{context.version} on {context.master}"
            probe = os.path.join(shared, "probe")
            Path(probe).write_text("probe\n")
            try:
                (node,) = trial.run(ReportPython, probe)
            except NotShared as error:
                if parent == given:
                    raise
                yield "shared files", "none, so a job's paths must be on hdfs:// or s3://"
                yield "nodes' python", error.python
                return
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
