"""The contract of an engine: it runs one step at a time, and the driver does the rest."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import ClassVar, NamedTuple

import attrs

from mrcore.model import wire
from mrcore.model.components import Emitted, Mapper, name_of
from mrcore.model.records import Record
from mrcore.model.wire import Write
from mrcore.run.planner import Run
from mrcore.storage.manifest import Part
from mrcore.storage.splits import Split
from mrcore.storage.stores import Store, Transaction
from mrcore.storage.writing import PartWriter
from mrcore.streaming.plan import Step
from mrcore.streaming.tally import Tally


class Output(NamedTuple):
    """Where a step's results go."""

    # For its parts, in the engine's store. A local one exists; any other does not yet.
    directory: str
    # Takes a finished task's tally and the lines of its rejects, once for each task. It may raise.
    report: Callable[[Tally, Iterable[bytes]], None]
    # If the records are only to be printed: an engine may write them here in place of parts.
    stream: Write | None
    # Whether the parts outlast the run. If not, an engine that can find them need not list them.
    kept: bool
    # Only for an engine that sets `uses_part_writer`: each task writes its output through this.
    writer: PartWriter | None = None


class Trial(NamedTuple):
    """What `mr doctor` gives an engine, so that it can try a small job."""

    store: Store
    # Runs a mapper on a path in that store.
    run: Callable[[type[Mapper], str], list[Record]]


class ReportPython(Mapper):
    """A mapper for a `Trial`, which tells what Python runs the task, and where."""

    fields = ()
    emits = ("host", "executable", "version")

    def process(self, input: Record, output: Record) -> Emitted:
        return os.uname().nodename, sys.executable, sys.version.split()[0]


@attrs.define(slots=False)
class Engine:
    """Runs tasks. Set `name` and write `run_step`. Options are attrs fields, as an importer's."""

    name: ClassVar[str]
    # The store that holds paths with no scheme. Any but "file" then holds every path.
    scheme: ClassVar[str] = "file"
    # Whether it has a use for the properties of -D.
    takes_properties: ClassVar[bool] = False
    # Whether its tasks use `Output.writer`. If not, the driver passes their parts to `rewrite`.
    uses_part_writer: ClassVar[bool] = False
    # Whether its tasks call `store_plain_part` on a plain output. If not, the driver does.
    stores_plain_parts: ClassVar[bool] = False

    def check(self, run: Run) -> None:
        """Refuse what this engine cannot do, before the input is looked at."""

    @contextlib.contextmanager
    def started(self, run: Run, transaction: Transaction) -> Iterator[None]:
        """Start what the steps of one run need, and stop it afterwards."""
        yield

    def ship(self, run: Run, splits: Sequence[Split], writer: PartWriter | None) -> bool:
        """Send other machines what tasks need for these splits, and to write with `writer`.

        It is called once, within `started`. Return False if the tasks cannot use the writer; their
        plain output then goes to `rewrite`.
        """
        return True

    def locate(self, split: Split) -> Split:
        """Return the split of a part that a step has made, if it is not in `Output.directory`."""
        return split

    def task_directories(self, transaction: Transaction) -> tuple[str, str]:
        """Return where tasks write: the parent of the inner stages, and the output's directory.

        It is asked within `started`. Override it if tasks cannot reach the transaction's own.
        """
        return transaction.work, transaction.staged

    def run_step(self, run: Run, step: Step, splits: Sequence[Split], output: Output) -> list[Part]:
        """Map the splits with `run.tasks`; with a reducer, partition, sort and reduce the lines.

        Lines whose first `key_fields` fields are equal belong in one partition, and each
        partition makes one part.
        """
        raise NotImplementedError

    def rewrite(
        self, run: Run, writer: PartWriter, splits: Sequence[Split], directory: str
    ) -> list[Part]:
        """Call `writer.rewrite` for each split, and return all the parts in order.

        This one works in the client, on a local `directory`. Override it to work in tasks.
        """
        parts: list[Part] = []
        streams = splits[0].store.open_each([split.file for split in splits]) if splits else ()
        for stream, split in zip(streams, run.reporter.tracked("write", splits), strict=True):
            chunks = iter(partial(stream.read, wire.BLOCK_SIZE), b"")
            blocks = wire.whole_lines(chunks) if split.is_plain else None
            parts += writer.rewrite(split, directory, run.settings.memory_bytes, blocks)
        return parts

    def describe(self, run: Run) -> Iterable[str]:
        """Yield the lines of a dry run. This one makes every check of a real run."""
        run.check_output()
        yield f"input: {len(run.splits):,} files, {sum(s.size for s in run.splits):,} bytes"
        for step in run.plan:
            bound = [("map", each.mapper, each.fields, each.emits) for each in step.mappers]
            phases: list[tuple[str, object, tuple[str, ...], tuple[str, ...]]] = [*bound]
            if step.reduction:
                phases.append(("reduce", *step.reduction[:3]))
            for phase, component, fields, emits in phases:
                named = f"{name_of(component)} ({', '.join(fields)}) -> ({', '.join(emits)})"
                yield f"stage {step.number} {phase}: {named}"
        yield f"output: {run.outdir or 'stdout'}"

    def diagnose(self, trial: Trial | None) -> Iterable[tuple[str, str]]:
        """Return subjects and findings for `mr doctor`, which gives the chosen engine a `trial`."""
        return ()
