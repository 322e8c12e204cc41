"""What a finished run gives back."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from mrcore import wire
from mrcore.records import Record, make_record
from mrcore.stages.plan import Plan
from mrcore.streaming.map_task import READ, WRITTEN
from mrcore.streaming.tally import BAD, UNPARSABLE, Tally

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
        self.counters = tally.counters
        self.notes = tally.notes
        self.records_in = tally.counts[READ, 1]
        self.records_out = tally.counts[WRITTEN, len(plan)]
        self.bad_records = tally.total(BAD)
        self.unparsable_lines = tally.total(UNPARSABLE)
        self.seconds = seconds
        self.outdir = outdir
        # The first few bad records and unparsable lines: `file`, `line`, `reason` and `text`.
        self.rejects = tally.samples
        self._read = read

    def __iter__(self) -> Iterator[Record]:
        for block in wire.whole_lines(self._read()):
            for line in wire.split_lines(block):
                yield make_record(self.fields, line.split("\t"))

    @cached_property
    def records(self) -> list[Record]:
        """The output, with every field as text."""
        return list(self)

    def __repr__(self) -> str:
        return f"<Result: {self.records_out:,} records of ({', '.join(self.fields)})>"

    def warnings(self) -> Iterator[str]:
        for note, count in self.notes.items():
            yield f"warning: {note}" + (f" ({count:,} lines)" if count > 1 else "")
        # With no output directory, every reject has been shown already.
        if self.outdir and self.rejects:
            for sample in self.rejects[:_REJECTS_SHOWN]:
                yield f"rejected {sample._replace(traceback='').describe()}"
            yield f"All that was rejected is kept in {self.outdir.rstrip('/')}/_rejected"

    def summary(self) -> str:
        records = "record" if self.records_in == 1 else "records"
        unparsable = f", {self.unparsable_lines:,} unparsable" if self.unparsable_lines else ""
        return (
            f"{self.records_in:,} {records} in, {self.records_out:,} out,"
            f" {self.bad_records:,} bad{unparsable}; {self.seconds:.1f} s;"
            f" output {f'in {self.outdir}' if self.outdir else 'on stdout'}"
        )
