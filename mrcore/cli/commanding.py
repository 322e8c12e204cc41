"""What a command uses to find components, run a job and talk to the user."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any

import click

from mrcore.cli import flags
from mrcore.cli.terminal import Console
from mrcore.model import true_text, wire
from mrcore.model.exporter import Column
from mrcore.reporter import Reporter, printing_to_stderr
from mrcore.run.job import Job, job_spec

if TYPE_CHECKING:
    from mrcore.run.dataset import Dataset, Paths
    from mrcore.run.engine import Engine
    from mrcore.run.planner import Run
    from mrcore.run.result import Result
    from mrcore.run.settings import Settings

Present = Callable[[Sequence[str], Iterable[list[str]]], None]


def _console() -> Console:
    return click.get_current_context().ensure_object(Console)


def reporter() -> Reporter:
    """Return what writes to stderr at a level: `note`, `advise`, `warn` or `error`."""
    return _console()


def say(message: str) -> None:
    """Write to stderr, with control characters as escapes."""
    _console().say(message)


def report(result: "Result") -> None:
    """Write a run's warnings, counters and totals to stderr."""
    _console().report(result)


def installed(kind: str) -> list[str]:
    """Return the names of the components of a kind, with the distribution where two clash."""
    entries = _console().registry.entries(kind)
    names = [entry.name for entry in entries]
    return [
        f"{e.plugin.distribution}:{e.name}" if names.count(e.name) > 1 else e.name for e in entries
    ]


def component_class(name: str, kind: str) -> Any:
    """Return the class of the registered component of this name and kind."""
    return _console().registry.find(name, kind).component


def component(spec: str, kind: str) -> Any:
    """Build the "mapper", "reducer", "aggregator", "importer" or "exporter" that a SPEC names."""
    from mrcore.registry.specs import parse_spec

    with printing_to_stderr():
        return parse_spec(spec, kind, _console().registry)


def execute(
    job: Job,
    *,
    table: bool = False,
    present: Present | None = None,
    destination: str = "",
    **settings: Any,
) -> "Result":
    """Run a job as `mr run` does. With `table`, a terminal gets a table in place of TSV.

    With `present`, that function gets the fields and rows that would go to stdout. If it
    puts them elsewhere, `destination` tells the summary where.
    """
    import tempfile

    from mrcore.run.launch import launch
    from mrcore.run.stats import recording

    console = _console()
    settings = flags.settings(**settings)
    if present is None and table and console.at_terminal:
        present = _print_table
    with recording(console, settings) as record, contextlib.ExitStack() as stack:
        checked = _checked(settings)
        spool = None
        if present and not checked.dry_run:
            spool = stack.enter_context(tempfile.TemporaryFile())
        write = spool.write if spool else console.write
        result = launch(job_spec(job, console.warn), checked, console, write, console.registry)
        if present and spool and not result.outdir:
            with console.writing_records():
                present(result.fields, _SpooledRows(spool, result.column_types))
        if not checked.dry_run:
            console.report(result, destination)
        record(result)
    return result


@contextlib.contextmanager
def prepared(
    job: Job, raw_names: Sequence[str] = (), **settings: Any
) -> "Iterator[tuple[Run, Engine]]":
    """Give a run that has not started, and its engine, to a command that drives them itself.

    `raw_names` fixes the fields of raw logs, which are otherwise the importer's to name.
    """
    from mrcore.run.launch import explaining, prepare

    console = _console()
    declared = job_spec(job)._replace(raw_names=tuple(raw_names))
    checked = _checked(flags.settings(**settings))
    run, engine = prepare(declared, checked, console, console.write, console.registry)
    with explaining(run):
        yield run, engine


def writing_records() -> contextlib.AbstractContextManager[None]:
    """Show the progress of work that writes to `sys.stdout`, and keep it out of what is written."""
    return _console().writing_records()


def open_with_progress(path: "Paths", *, needs: Sequence[str] = (), **settings: Any) -> "Dataset":
    """Do as `open_dataset`, with the command's reporter. Read it within `writing_records`."""
    from mrcore.run.dataset import Dataset
    from mrcore.run.settings import Settings

    class Reported(Dataset):
        _make_reporter = staticmethod(reporter)

    return Reported(path, needs, Settings.checked(**settings))


def _checked(given: dict[str, Any]) -> "Settings":
    from mrcore.run.settings import Settings

    # With no -i, click gives an empty tuple.
    checked = Settings.checked(**{**given, "indir": given.get("indir") or None})
    if checked.debug:
        _console().shows_progress = False
    return checked


def _print_table(names: Sequence[str], rows: Iterable[list[str]]) -> None:
    """Write rows to a terminal, with the exporter that declares itself `for_terminal`."""
    console = _console()
    for entry in console.registry.entries("exporter"):
        # Not inherited, or a plugin's variant of that exporter would take its place.
        if vars(entry.component).get("for_terminal"):
            entry.component().write([Column(name) for name in names], rows, sys.stdout.buffer)
            return
    for row in rows:
        console.write(wire.encode(wire.join_rows([row])))


class _SpooledRows:
    """The rows of a job's output, read back from a temporary file, and their declared types."""

    def __init__(self, spool: IO[bytes], types: Mapping[str, str], is_marked: bool = False) -> None:
        self._spool = spool
        self._reporter = reporter()
        self._is_marked = is_marked
        self.types = types

    @property
    def marked(self) -> "_SpooledRows":
        """The same rows, with texts from which `true_text.unmark` gives the true ones."""
        return _SpooledRows(self._spool, self.types, is_marked=True)

    def __iter__(self) -> Iterator[list[str]]:
        return wire.rows_of(self.blocks())

    def blocks(self) -> Iterator[bytes]:
        """Return the rows as blocks of lines."""
        self._spool.flush()
        descriptor, size = self._spool.fileno(), wire.BLOCK_SIZE
        # By position, so that several readers do not disturb each other.
        offsets = self._reporter.tracked("write", range(0, self._spool.tell(), size))
        chunks = (os.pread(descriptor, size, offset) for offset in offsets)
        blocks = wire.whole_lines(chunks)
        return blocks if self._is_marked else map(true_text.escaped_block, blocks)
