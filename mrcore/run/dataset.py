"""Read records in this process, with no job: `open_dataset`."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from mrcore.errors import MRError, printable
from mrcore.model import true_text, wire
from mrcore.model.components import Emitted, Mapper, passthrough
from mrcore.model.declaration import JobSpec, Stage, as_tuple
from mrcore.model.derived import EXACT_TIME
from mrcore.model.importer import Importer
from mrcore.model.records import Names, Record, make_record
from mrcore.reporter import Level, Message, Reporter
from mrcore.run import format_check, formats
from mrcore.run.launch import explaining, prepare
from mrcore.run.planner import Run, option_files
from mrcore.run.pruning import prune_splits
from mrcore.run.result import Result, data_frame
from mrcore.run.settings import Settings
from mrcore.run.time_order import holds_time
from mrcore.storage.external import ExternalFormat
from mrcore.storage.listing import read_records
from mrcore.streaming.plan import BoundMapper
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.tally import Reject, Tally

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def open_dataset(path: Paths, *, needs: Sequence[str] = (), **settings: Any) -> "Dataset":
    """Open a dataset, or with `format` raw logs. The settings are those of `Job.run`.

    `needs` names fields that will be asked for. With `detect`, they may call for a format.
    """
    return Dataset(path, needs, Settings.checked(**settings))


class _Pick(Mapper):
    """Copies the named fields, or all the stored ones."""

    def __init__(self, needs: Sequence[str]) -> None:
        self.needs = needs

    def bind(self, input_names: Names) -> Sequence[str]:
        self.fields = tuple(dict.fromkeys(map(input_names.pick, self.needs))) or None
        self.input_names = input_names
        return self.fields or input_names or ("field0",)

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        return input


def _input_names(bound: BoundMapper) -> Names:
    """Return the names that a `_Pick` was bound to."""
    assert isinstance(bound.mapper, _Pick)
    return bound.mapper.input_names


class Dataset:
    """Records to read in this process.

    The files are listed when it is opened. It gives their records, or fails if they change.
    """

    def __init__(self, path: Paths, needs: Sequence[str], settings: Settings) -> None:
        job = JobSpec((Stage(_Pick(needs)),), indir=path)
        self._run: Run = prepare(job, settings, Reporter(), lambda block: None, None)[0]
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
        return true_text.converted(self._marked_rows(*fields), true_text.escaped)

    def _marked_rows(self, *fields: str) -> Iterator[list[str]]:
        """Do as `rows`, with texts from which `true_text.unmark` gives the true ones."""
        run, layouts = self._run, [each.layout for each in self._run.plan[0].mappers]
        if not (fields or run.conditions or any(each.format or each.hidden for each in layouts)):
            return self._stored_rows()
        with explaining(run):
            self._plan = run.bind_again([Stage(_Pick(fields))])
        emits = self._plan[0].emits
        rows = self._mapped_rows()
        if len(emits) >= len(fields):
            return rows
        # A field was named twice, and is read once.
        positions = [emits.index(field) for field in fields]
        return ([row[position] for position in positions] for row in rows)

    def _stored_rows(self) -> Iterator[list[str]]:
        """Yield the lines of the files as rows, with no mapper in between."""
        layout, width = self._run.plan[0].mappers[0].layout, len(self.fields)
        for block in read_records(self._run.splits, self._run.registry.part_format):
            for line in wire.split_lines(block):
                row = [line] if self._has_lines else line.split("\t")
                if len(row) == width and (line or layout.keeps_blank_lines):
                    yield row
                elif line:
                    raise MRError(
                        f"{', '.join(self._run.paths)} has a line of {len(row)} fields, not"
                        f" {width}: {printable(line, 200)}"
                    )

    def _mapped_rows(self) -> Iterator[list[str]]:
        run, settings = self._run, self._run.settings
        (step,) = self._plan
        reader = RecordReader(
            option_files(self._plan),
            max_bad=settings.max_bad,
            memory=settings.memory_bytes // 2,
            limit=settings.limit,
        )
        self._tally = reader.tally
        batches = reader.map(step, prune_splits(step, run.splits, run.registry, run.reporter))
        while True:
            # Not around the `yield`, where the caller's own code runs.
            with explaining(run):
                rows = next(batches, None)
            if rows is None:
                break
            yield from rows
        if settings.max_bad is None:
            with explaining(run):
                format_check.refuse_wrong_format(step, reader.tally)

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
        names = as_tuple(fields)
        return data_frame(names or self.fields, list(self._marked_rows(*names)), self.types)
