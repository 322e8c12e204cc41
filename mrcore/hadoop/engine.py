"""The Hadoop engine. Its work is in `submission`, which most runs never import."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

from mrcore.errors import MRError, UsageError
from mrcore.run.engine import Engine, Output, ReportPython, Trial
from mrcore.run.planner import Run
from mrcore.storage.listing import STDIN
from mrcore.storage.manifest import Part
from mrcore.storage.splits import Split
from mrcore.storage.stores import Transaction
from mrcore.storage.writing import PartWriter
from mrcore.streaming.plan import Step


def _about(metavar: str, help: str, engines: str = "Hadoop") -> dict[str, str]:
    return {"metavar": metavar, "help": f"{engines}: {help}"}


@attrs.define(slots=False)
class HadoopEngine(Engine):
    """Hadoop Streaming, with one job for each stage. The nodes need only Python."""

    name = "hadoop"
    scheme = "hdfs"
    takes_properties = True
    uses_part_writer = True
    stores_plain_parts = True

    streaming_jar: Any = attrs.field(
        default=None, metadata=_about("JAR", "use this streaming jar.")
    )
    python: Any = attrs.field(
        default=None,
        metadata=_about(
            "PATH", "run this Python on the nodes.  [default: python3]", "Hadoop, Spark"
        ),
    )
    include: Sequence[str] = attrs.field(
        default=(),
        metadata=_about("PACKAGE", "also ship this package. May repeat.", "Hadoop, Spark"),
    )
    archive: Any = attrs.field(
        default=None, metadata=_about("FILE", "ship a packed environment and use its Python.")
    )

    def check(self, run: Run) -> None:
        if STDIN in run.paths:
            raise UsageError("Hadoop cannot read stdin; load it first with `mr import`")

    def describe(self, run: Run) -> Iterable[str]:
        from mrcore.hadoop.submission import commands_of

        return commands_of(self, run)

    @contextlib.contextmanager
    def started(self, run: Run, transaction: Transaction) -> Iterator[None]:
        from mrcore.hadoop.submission import Submission

        self._submission = Submission(self, run, transaction)
        yield

    def ship(self, run: Run, splits: Sequence[Split], writer: PartWriter | None) -> bool:
        return self._submission.ship(splits, writer)

    def task_directories(self, transaction: Transaction) -> tuple[str, str]:
        remote = self._submission.transaction
        return remote.remote_work, remote.remote_staged

    def run_step(self, run: Run, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        return self._submission.run_step(step, splits, output)

    def rewrite(
        self, run: Run, writer: PartWriter, splits: Sequence[Split], directory: str
    ) -> list[Part]:
        if self._submission.writes_parts:
            return self._submission.rewrite(writer, splits)
        return super().rewrite(run, writer, splits, directory)

    def diagnose(self, trial: Trial | None) -> Iterator[tuple[str, str]]:
        from mrcore.hadoop import installation

        hadoop = installation.find_command("hadoop")
        jar = installation.find_streaming_jar(self.streaming_jar)
        missing = "missing; only --engine hadoop needs it"
        yield "hadoop", f"{hadoop} ({installation.version(hadoop)})" if hadoop else missing
        yield "streaming jar", jar or missing
        if trial:
            if not hadoop or not jar:
                raise MRError(installation.NO_JAR if hadoop else installation.NO_HADOOP)
            store: Any = trial.store
            yield "file system", store.shell.default
            with store.transaction(None, lambda: None, print) as scratch:
                probe = f"{scratch.remote_work}/probe"
                store.shell.fs("-put", "-", probe, stdin=b"probe\n")
                (node,) = trial.run(ReportPython, probe)
            yield "nodes' python", f"{node.version} ({node.executable} on {node.host})"
