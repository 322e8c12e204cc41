"""Compute a stored or derived field, such as `day`, of the records that are being written."""

from functools import cached_property
from typing import Any

from mrcore.model.derived import TIME
from mrcore.model.periods import window_size
from mrcore.model.timestamps import TimestampParser
from mrcore.seams import Argument, Batch, BoundMapper, Layout, Manifest, Run
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.selection import Selector

# For the memo of the field's values.
_MEMORY = 16 << 20


class FieldReader:
    """Gives one field of batches of a dataset that is being written. It pickles."""

    def __init__(self, run: Run, manifest: Manifest, field: str, tz: str | None = None) -> None:
        from mrcore.errors import UnknownField
        from mrcore.model.declaration import PickFields, Stage
        from mrcore.run.binding import bind_job
        from mrcore.run.catalog import Catalog
        from mrcore.run.planner import option_files
        from mrcore.run.sources import Source
        from mrcore.storage.manifest import split_hidden

        names, hidden = split_hidden(manifest.columns)
        source = Source(Layout(names, hidden=hidden), importer=manifest.importer)
        settings = run.settings._replace(tz=tz or run.settings.tz)

        def catalog(source: Source, first: bool) -> Catalog:
            return Catalog(source, False, run.registry, settings, named=lambda: [field])

        try:
            plan = bind_job([Stage(PickFields([field]))], [source], 1, catalog)
        except UnknownField as error:
            problem = str(error).removeprefix(f"{PickFields.__name__}: ")
            raise UnknownField(problem, error.field) from None
        self.bound = plan[0].mappers[0]
        self.side_files = option_files(plan)

    @cached_property
    def _selector(self) -> Selector:
        return RecordReader(self.side_files, memory=_MEMORY).selector(self.bound)

    def __getstate__(self) -> dict[str, Any]:
        return {"bound": self.bound, "side_files": self.side_files}

    def texts(self, batch: Batch) -> list[str]:
        """Return the field of each record. It is empty where it cannot be computed."""
        table, _, records = self._selector.select(batch, None)
        found = table.columns[self.bound.keys[0]]
        if len(found) == records:
            return found
        by_index = dict(zip(table.indexes, found, strict=True))
        return [by_index.get(index, "") for index in range(records)]

    def timestamp_parser(self) -> TimestampParser:
        """Return the parser of the field `_time`, which this reader must compute."""
        parser = self._selector.fields[TIME].parser
        assert parser is not None
        return parser

    @cached_property
    def timestamp_column(self) -> int | None:
        """The position of the stored field that `_time` is parsed from, if there is just one."""
        needs = self._fields_needed(TIME)
        return needs[0] if len(needs) == 1 and isinstance(needs[0], int) else None

    @cached_property
    def is_period(self) -> bool:
        """Whether the time alone decides the field, and it changes at most once a minute."""
        key = self.bound.keys[0]
        if self._fields_needed(key) != [TIME]:
            return False
        unit = self._selector.fields[str(key)].field.time_unit
        return bool(unit and window_size(unit) >= 60)

    def text_during(self, hour: int) -> str | None:
        """Return a field that `is_period`, or None if it changes in the hour from that second."""
        field = self._selector.fields[str(self.bound.keys[0])]
        step = window_size(field.field.time_unit or 1)
        times = [*range(hour, hour + 3600, step), hour + 3599]
        try:
            values = set(field.values(list(map(str, times))))
        except Exception:
            return None  # Its records will each show whether they have the field.
        value = values.pop()
        return value if type(value) is str and not values else None

    def _fields_needed(self, key: int | str) -> list[int | str]:
        needs = self.bound.derivations[key].needs if key in self.bound.derivations else ()
        return [need for need in needs if not isinstance(need, Argument)]

    def inputs(self, batch: Batch) -> list[tuple[str, ...]]:
        """Return, for each record, the stored values that the field is computed from."""
        columns = batch.cut(self.bound.wanted)[0].columns
        return list(zip(*(columns[position] for position in self.bound.wanted), strict=True))


def options_of(bound: BoundMapper, key: int | str | Argument) -> list[str]:
    """Return the values of the options, such as --tz, that a field depends on."""
    if isinstance(key, Argument):
        return [key.text]
    needs = bound.derivations[key].needs if key in bound.derivations else ()
    return [text for need in needs for text in options_of(bound, need)]
