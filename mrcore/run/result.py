"""What a finished run gives back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timezone
from decimal import Decimal
from functools import cached_property
from typing import Any

from mrcore.errors import MRError
from mrcore.model import wire
from mrcore.model.conditions import Condition
from mrcore.model.derived import TIME
from mrcore.model.exporter import Column
from mrcore.model.records import Record, make_record
from mrcore.reporter import Level, Message
from mrcore.run.binding import emitted_types
from mrcore.streaming.emitting import DOUBT
from mrcore.streaming.plan import Plan
from mrcore.streaming.tally import BAD, READ, UNPARSABLE, WRITTEN, Tally, met_key

_REJECTS_SHOWN = 3


class Result:
    """The records, counters and totals of a run. Iterate over it to stream the records."""

    def __init__(
        self,
        plan: Plan,
        tally: Tally,
        seconds: float,
        outdir: str | None,
        read: Callable[[], Iterable[bytes]] = tuple,
    ) -> None:
        self.fields = plan[-1].emits if plan else ()
        # The names of the fields' types, where they are known.
        self.types = emitted_types(plan[-1]) if plan else {}
        self.counters = tally.counters.copy()
        self._doubts = [name for name in tally.counters if str(name).startswith(DOUBT)]
        for doubt in self._doubts:
            del self.counters[doubt]
        self.notes = tally.notes
        self.records_in = tally.counts[READ, 1]
        self.records_out = tally.counts[WRITTEN, len(plan)]
        self.bad_records = tally.total(BAD)
        self.unparsable_lines = tally.total(UNPARSABLE)
        self.seconds = seconds
        self.outdir = outdir
        # The first few bad records and unparsable lines: `file`, `line`, `reason` and `text`.
        self.rejects = tally.samples
        self._read, self._tally = read, tally
        checks = (check for step in plan for bound in step.mappers for check in bound.checks)
        self._conditions = list(dict.fromkeys(check.condition for check in checks))

    def __iter__(self) -> Iterator[Record]:
        for block in wire.whole_lines(self._read()):
            for line in wire.split_lines(block):
                yield make_record(self.fields, line.split("\t"))

    @cached_property
    def records(self) -> list[Record]:
        """The output, with every field as text."""
        return list(self)

    def to_pandas(self) -> Any:
        """The output as a DataFrame with typed columns."""
        return data_frame(self.fields, [list(record) for record in self], self.types)

    def __repr__(self) -> str:
        return f"<Result: {self.records_out:,} records of ({', '.join(self.fields)})>"

    def warnings(self) -> Iterator[str]:
        """Yield what the run has to say of its records, as it is printed."""
        return map(str, self.messages())

    def messages(self) -> Iterator[Message]:
        for note, count in self.notes.items():
            such = [f"such as {text!r}" for text in self._tally.examples.get(note, ())[:1]]
            details = ", ".join([f"{count:,} lines"] * (count > 1) + such)
            yield Message(Level.WARNING, note + (f" ({details})" if details else ""))
        for doubt in sorted(self._doubts):
            yield Message(Level.WARNING, doubt.removeprefix(DOUBT))
        for condition in self._conditions:
            level = Level.WARNING if condition.slip() or condition.field == TIME else Level.ADVISORY
            for text in _doubts(condition, self._tally):
                yield Message(level, text)
        # With no output directory, every reject has been shown already.
        if self.outdir and self.rejects:
            for sample in self.rejects[:_REJECTS_SHOWN]:
                yield Message(Level.ERROR, f"rejected {sample._replace(traceback='').describe()}")
            kept = f"{self.outdir.rstrip('/')}/_rejected"
            yield Message(Level.ERROR, f"All that was rejected is kept in {kept}")

    def summary(self, destination: str = "") -> str:
        records = "record" if self.records_in == 1 else "records"
        out = "" if destination else f" {self.records_out:,} out,"
        unparsable = f", {self.unparsable_lines:,} unparsable" if self.unparsable_lines else ""
        place = f"in {where}" if (where := destination or self.outdir) else "on stdout"
        return (
            f"{self.records_in:,} {records} in,{out} {self.bad_records:,} bad{unparsable};"
            f" {self.seconds:.1f} s; output {place}"
        )


def _doubts(condition: Condition, tally: Tally) -> Iterator[str]:
    meant = f"Did you mean {slip!r}?" if (slip := condition.slip()) else ""
    values = tally.examples.get(str(condition))
    if tally.counts[met_key(str(condition))] or not values:
        # A text that looks like a network or a list, and that some record has, was meant.
        slipped = meant and condition.operator == "!="
        yield from [f"{condition} compares texts. {meant}"] if slipped else ()
    elif condition.field == TIME:
        bound = "at or after --since" if condition.operator == ">=" else "before --until"
        times = [_iso(value) for value in values if value]
        seen = f"Some are at {times[0]}" if times else "None has a time"
        yield f"no record is {bound} ({_iso(condition.operand)}). {seen}."
    else:
        seen = ", ".join(map(repr, values))
        yield f"no record met {condition}. Values of {condition.field}: {seen}. {meant}".strip()


def _iso(seconds: str) -> str:
    try:
        return datetime.fromtimestamp(float(seconds), timezone.utc).isoformat()
    except (ValueError, OverflowError, OSError):
        return seconds


def data_frame(
    names: Sequence[str], rows: Sequence[Sequence[str]], types: Mapping[str, str] = {}
) -> Any:
    try:
        import pandas
    except ImportError:
        raise MRError("to_pandas() needs pandas: pip install pandas") from None
    columns, typed = Column.typed(names, rows, types)
    cells = list(zip(*typed, strict=True)) or [()] * len(columns)
    # Text stays in Python's objects, which can hold bytes that are not UTF-8.
    dtypes: dict[type, Any] = {int: "Int64", Decimal: "float64", float: "float64", bool: "boolean"}
    series = zip(columns, cells, strict=True)
    return pandas.DataFrame(
        {c.name: pandas.Series(list(v), dtype=dtypes.get(c.type, object)) for c, v in series}
    )
