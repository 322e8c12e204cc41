"""Read records in this process, with no job: `open_dataset`."""

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

from mrcore.errors import MRError, UsageError, printable
from mrcore.model import true_text, wire
from mrcore.model.declaration import JobSpec, PickFields, Stage, as_tuple
from mrcore.model.derived import EXACT_TIME
from mrcore.model.importer import Importer
from mrcore.model.records import Names, Record, make_record
from mrcore.reporter import Level, Message, Reporter
from mrcore.run import format_check, formats
from mrcore.run.launch import explaining, prepare
from mrcore.run.planner import Run, option_files
from mrcore.run.pruning import prune_splits
from mrcore.run.rejects import Rejects
from mrcore.run.result import Result
from mrcore.run.settings import Settings
from mrcore.run.time_order import holds_time
from mrcore.shipping.tasks import Tasks, ship
from mrcore.storage.external import ExternalFormat
from mrcore.storage.listing import read_records
from mrcore.storage.splits import Split
from mrcore.streaming.plan import BoundMapper, Layout, Step
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.tally import Reject, Tally, TaskFailure

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Convert = Callable[[bytes], bytes]


def open_dataset(path: Paths, *, needs: Sequence[str] = (), **settings: Any) -> "Dataset":
    """Open a dataset, or with `format` raw logs. The settings are those of `Job.run`.

    `needs` names fields that will be asked for. With `detect`, they may call for a format.
    """
    return Dataset(path, needs, Settings.checked(**settings))


@runtime_checkable
class _Scanning(Protocol):
    """An engine that can read for this process, as the local one does."""

    def scan(
        self, run: Run, tasks: Tasks, step: Step, splits: Sequence[Split], convert: Convert
    ) -> Generator[bytes | Tally, None, None] | None:
        """Run a map-only step in parallel, or return None if that is not worth while.

        Yield what `convert` makes of each block of output, in the input's order and cut anywhere,
        and each task's tally after its output.
        """

    def convert_file(
        self, run: Run, tasks: Tasks, path: str, convert: Convert
    ) -> Generator[bytes | Tally, None, None] | None:
        """Do as `scan` for the lines of a temporary file, which need no mapping."""


class _Pick(PickFields):
    """Also keeps the names that it was bound to."""

    def bind(self, input_names: Names) -> Sequence[str]:
        self.input_names = input_names
        return super().bind(input_names)

    def __getstate__(self) -> dict[str, Any]:
        # A task has no use for the names, and to pickle them would list every derived field.
        return {name: value for name, value in vars(self).items() if name != "input_names"}


def _input_names(bound: BoundMapper) -> Names:
    """Return the names that a `_Pick` was bound to."""
    assert isinstance(bound.mapper, _Pick)
    return bound.mapper.input_names


class Dataset:
    """Records to read in this process.

    The files are listed when it is opened. It gives their records, or fails if they change.
    """

    @staticmethod
    def _make_reporter() -> Reporter:
        return Reporter()

    def __init__(self, path: Paths, needs: Sequence[str], settings: Settings) -> None:
        job = JobSpec((Stage(_Pick(needs)),), indir=path)
        reporter = self._make_reporter()
        self._run, self._engine = prepare(job, settings, reporter, lambda block: None, None)
        with explaining(self._run):
            self._plan = self._run.plan
        self._tally = Tally()
        bound = self._plan[0].mappers
        # Under detection, each source is bound to the fields of all of them.
        stored = {tuple(_input_names(each)) for each in bound}
        if len(stored) > 1:
            shown = ", ".join(self._run.paths)
            raise MRError(f"{shown} holds datasets with different fields; name one of them")
        layout = bound[0].layout
        self.fields: tuple[str, ...] = stored.pop()
        # The output of `emits_lines` may have any number of TABs on a line, so it is one field,
        # unless something calls for the fields within.
        manifests = [split.manifest for split in self._run.splits]
        self._has_lines = False
        if manifests and manifests[0] and not (needs or self._run.conditions or layout.format):
            self._has_lines = all(each and each.whole_lines for each in manifests)
            if self._has_lines:
                self.fields = manifests[0].columns
        # The names of the types that were declared, by field.
        self.types = {
            name: kind
            for split in self._run.splits[:1]
            if split.manifest
            for name, kind in split.manifest.types.items()
        }
        # Whether the fields have names of their own, and not `field0`, `field1`, ...
        self.named = layout.named
        # The SPEC of the importer that reads raw logs, or those of several with commas between.
        specs = dict.fromkeys(str(each.layout.format) for each in bound if each.layout.format)
        self.format = ", ".join(specs) or None

    @property
    def importer(self) -> Importer | None:
        """The importer that reads the raw logs, or that wrote the dataset."""
        layout, splits = self._run.plan[0].mappers[0].layout, self._run.splits
        if isinstance(layout.parts, ExternalFormat):
            return None
        stored = splits and splits[0].manifest and splits[0].manifest.importer
        format = layout.format or (stored and formats.from_schema(self._run.registry, stored))
        return format.build(layout.columns) if format else None

    @property
    def derived(self) -> tuple[str, ...]:
        """The names of the derived fields that `rows` can give."""
        return _input_names(self._run.plan[0].mappers[0]).derived

    def _holds_time(self, field: str) -> bool:
        """Return whether a field is, in some of the files, what a record's time is read from."""
        try:
            (step,) = self._run.bind_again([Stage(_Pick([field, EXACT_TIME]))])
        except MRError:
            return False
        return any(holds_time(bound, field) for bound in step.mappers)

    def __iter__(self) -> Iterator[Record]:
        return (make_record(self.fields, row) for row in self.rows())

    def rows(self, *fields: str) -> Iterator[list[str]]:
        """Yield the texts of stored or derived fields. With none named, yield all stored ones."""
        if self._has_lines and not fields:
            blocks = map(true_text.escaped_block, self._stored_blocks())
            return ([line] for block in blocks for line in wire.split_lines(block))
        return true_text.converted(self._marked_rows(*fields), true_text.escaped)

    def _marked_rows(self, *fields: str, in_parallel: bool = False) -> Iterator[list[str]]:
        """Do as `rows`, with texts from which `true_text.unmark` gives the true ones."""
        rows = wire.rows_of(self._blocks(fields, in_parallel=in_parallel))
        distinct = list(dict.fromkeys(fields))
        if len(distinct) == len(fields):
            return rows
        # A field was named twice, and is read once.
        positions = list(map(distinct.index, fields))
        return ([row[position] for position in positions] for row in rows)

    def _blocks(
        self, fields: Sequence[str], convert: Convert | None = None, *, in_parallel: bool = False
    ) -> Generator[bytes, None, None]:
        """Yield the distinct fields, or all the stored ones, as blocks of marked TSV lines.

        With `convert`, yield what that makes of them. It must pickle. Close the generator to end
        any processes that read `in_parallel`.
        """
        run = self._run
        layouts = [each.layout for each in run.plan[0].mappers]
        is_as_stored = not (fields or run.conditions or any(x.format or x.hidden for x in layouts))
        # Only those that a manifest describes are known to have lines of one width.
        is_regular = all(layout.stored for layout in layouts) and not self._has_lines
        has_work = convert or any(layout.parts for layout in layouts)
        if is_as_stored and not (in_parallel and is_regular and has_work):
            blocks = self._stored_blocks()
            if self._has_lines:
                blocks = map(true_text.mark_tabs, blocks)
            return (convert(block) if convert else block for block in blocks)
        with explaining(run):
            self._plan = run.bind_again([Stage(_Pick(fields))])
        return self._explained(self._mapped_blocks(convert, in_parallel))

    def _stored_blocks(self) -> Iterator[bytes]:
        """Yield the lines of the files, with no mapper in between. Check the width of each."""
        layout, width = self._run.plan[0].mappers[0].layout, len(self.fields)
        for block in self._metered(read_records(self._run.splits, self._run.registry.part_format)):
            if width > 1 and wire.count_rows(block, width):
                yield block
                continue
            lines = [line for line in wire.split_lines(block) if line or layout.keeps_blank_lines]
            for number, line in enumerate(lines):
                found = line.count("\t") + 1
                if found != width and not self._has_lines:
                    yield _block_of(lines[:number])
                    raise MRError(
                        f"{', '.join(self._run.paths)} has a line of {found} fields, not"
                        f" {width}: {printable(line, 200)}"
                    )
            yield _block_of(lines)

    def _metered(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Pass on the stored lines, and report progress: in records if their number is known."""
        splits, reporter = self._run.splits, self._run.reporter
        by_records = reporter.shows_progress and all(split.records is not None for split in splits)
        total = sum((split.records or 0) if by_records else split.size for split in splits)
        advance = reporter.meter("read", total)
        for block in blocks:
            advance(block.count(b"\n") if by_records else len(block))
            yield block

    def _explained(self, blocks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
        """Pass blocks on, and add advice to the errors of reading them."""
        with contextlib.closing(blocks):
            while True:
                # Not around the `yield`, where the caller's own code runs.
                with explaining(self._run):
                    block = next(blocks, None)
                if block is None:
                    return
                yield block

    def _mapped_blocks(
        self, convert: Convert | None, in_parallel: bool
    ) -> Generator[bytes, None, None]:
        """Run the plan's one step, in the engine's processes if it has any."""
        run, settings = self._run, self._run.settings
        (step,) = self._plan
        splits = prune_splits(step, run.splits, run.registry, run.reporter)
        reader = RecordReader(
            option_files(self._plan),
            max_bad=settings.max_bad,
            memory=settings.memory_bytes // 2,
            limit=settings.limit,
        )
        self._tally = reader.tally
        scanned = self._scan(splits, convert or bytes) if in_parallel else None
        if scanned is None:
            reader.task.advance = run.reporter.meter("read", sum(split.size for split in splits))
            yield from map(convert or bytes, reader.map_blocks(step, splits))
        else:
            with contextlib.closing(scanned):
                chunks = self._without_tallies(scanned, splits)
                yield from chunks if convert else wire.whole_lines(chunks)
        if settings.max_bad is None:
            format_check.refuse_wrong_format(step, self._tally)

    def _scan(
        self, splits: Sequence[Split], convert: Convert
    ) -> Generator[bytes | Tally, None, None] | None:
        """Start the engine on the plan, or return None if it has to be run in this process."""
        if not isinstance(self._engine, _Scanning) or not (tasks := self._tasks()):
            return None
        return self._engine.scan(self._run, tasks, self._plan[0], splits, convert)

    def _convert_file(self, path: str, convert: Convert) -> Generator[bytes, None, None]:
        """Yield what `convert` makes of a file of lines, in parallel if the engine can."""
        converted = None
        if isinstance(self._engine, _Scanning) and (tasks := self._tasks()):
            converted = self._engine.convert_file(self._run, tasks, path, convert)
        if converted is None:
            yield from map(convert, wire.file_blocks(path))
            return
        with contextlib.closing(converted):
            yield from (item for item in converted if isinstance(item, bytes))

    def _tasks(self) -> Tasks | None:
        """Return what other processes need to run the plan, or None if they cannot."""
        settings = self._run.settings
        if settings.limit or settings.debug:
            return None
        try:
            shipment = ship(self._plan)
        except UsageError:
            return None  # A derived field that does not pickle still works here.
        if shipment.local_only_reason:
            return None
        return Tasks(shipment, option_files(self._plan), settings.max_bad, settings.memory_bytes)

    def _without_tallies(
        self, scanned: Iterator[bytes | Tally], splits: Sequence[Split]
    ) -> Iterator[bytes]:
        """Yield the output of tasks, and add up their tallies as the driver would."""
        rejects = Rejects("")
        rejects.expect(splits)
        try:
            for item in scanned:
                if isinstance(item, bytes):
                    yield item
                else:
                    self._tally.absorb(item)
                    self._tally.samples[:] = map(rejects.locate, self._tally.samples)
                    self._tally.enforce(self._run.settings.max_bad)
        except TaskFailure as failure:
            culprit = failure.culprit and rejects.locate(failure.culprit)
            samples = list(map(rejects.locate, failure.samples))
            raise TaskFailure(failure.advice, culprit, samples) from failure.__cause__

    @property
    def rejects(self) -> list[Reject]:
        """The first few bad records and unparsable lines of the latest reading."""
        return self._tally.samples

    def warnings(self) -> Iterator[str]:
        """Yield what a job would have said of the latest reading, as it is printed."""
        return map(str, self.messages())

    def messages(self) -> Iterator[Message]:
        """Yield the same as `warnings`, each with its level."""
        result = Result(self._plan, self._tally, 0, None)
        yield from result.messages()
        if rejected := result.unparsable_lines + result.bad_records:
            first = self.rejects[0].describe()
            yield Message(Level.WARNING, f"{rejected:,} rejected. The first is {first}")

    def to_pandas(self, fields: Sequence[str] = ()) -> Any:
        """Return the stored fields, or these stored or derived ones, as a typed DataFrame."""
        from mrcore.run.frames import FrameBuilder

        distinct = tuple(dict.fromkeys(as_tuple(fields)))
        frame = FrameBuilder(distinct or self.fields, self.types)
        run, layouts = self._run, [each.layout for each in self._run.plan[0].mappers]
        is_stored = {*distinct} <= {*self.fields} and not run.conditions
        if is_stored and all(_is_columnar(layout, self.fields) for layout in layouts):
            positions = list(map(self.fields.index, frame.names))
            for split in filter(lambda split: split.size, run.splits):
                batches = RecordReader().batches(split, layouts[split.source], sorted(positions))
                frame.add_batches(batches, positions)
        else:
            with contextlib.closing(self._blocks(distinct)) as blocks:
                frame.add_blocks(blocks)
        return frame.build()


def _is_columnar(layout: Layout, fields: Sequence[str]) -> bool:
    """Tell whether an input has just these fields, in an encoding such as Parquet."""
    is_binary = layout.parts is not None and not layout.parts.is_text
    return is_binary and layout.stored and layout.names == fields


def _block_of(lines: Sequence[str]) -> bytes:
    return wire.encode("".join([f"{line}\n" for line in lines]))
