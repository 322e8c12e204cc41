"""What a finished run gives back: its records, its totals and its warnings."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from mrcore.errors import printable
from mrcore.model import true_text, wire
from mrcore.model.declaration import as_tuple
from mrcore.model.records import Names, Record, make_record
from mrcore.reporter import Level, Message
from mrcore.run.binding import emitted_types
from mrcore.run.diagnostics import run_warnings
from mrcore.streaming.plan import Plan
from mrcore.streaming.tally import BAD, READ, UNPARSABLE, WRITTEN, Tally

_REJECTS_SHOWN = 3
_ROWS_SHOWN = 100
_LONGEST_CELL = 200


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
        # The names of the fields' types, where they are known. `types` has only those that were
        # declared, and not those of aggregators.
        self.column_types = emitted_types(plan[-1]) if plan else {}
        reduction = plan[-1].reduction if plan else None
        aggregated = reduction.reducer.result_types({}) if reduction else {}
        declared = reduction.declared_types if reduction else {}
        self.types = {
            name: kind
            for name, kind in self.column_types.items()
            if name in declared or not aggregated.get(name)
        }
        self.counters = tally.counters.copy()
        # The tasks' warnings, each with the number of lines that it is about.
        self.notes = tally.notes
        self.records_in = tally.counts[READ, 1]
        self.records_out = tally.counts[WRITTEN, len(plan)]
        self.bad_records = tally.total(BAD)
        self.unparsable_lines = tally.total(UNPARSABLE)
        # By the name of a fast path: the tasks that used it, and those that had to give it up.
        self.fast_paths = tally.fast_paths
        self.fallbacks = tally.fallbacks
        self.seconds = seconds
        self.outdir = outdir
        # The first few bad records and unparsable lines: `file`, `line`, `reason` and `text`.
        self.rejects = tally.samples
        self._read = read
        self._has_lines = bool(plan) and plan[-1].emits_lines
        self._warnings = list(run_warnings(plan, tally))

    def __iter__(self) -> Iterator[Record]:
        rows = true_text.converted(self._marked_rows(), true_text.escaped)
        return (make_record(self.fields, row) for row in rows)

    def _marked_rows(self) -> Iterator[list[str]]:
        for block in wire.whole_lines(self._read()):
            for line in wire.split_lines(block):
                yield [line] if self._has_lines else line.split("\t")

    @cached_property
    def records(self) -> list[Record]:
        """The output, with every field as text."""
        return list(self)

    def to_pandas(self, fields: Sequence[str] = ()) -> Any:
        """Return the output, or some of its fields, as a DataFrame with typed columns."""
        from mrcore.run.frames import FrameBuilder

        names = as_tuple(fields) or self.fields
        positions = list(map(Names(self.fields).position, names))
        rows = list(self._marked_rows())
        frame = FrameBuilder(names, self.column_types)
        frame.add_columns([[row[position] for row in rows] for position in positions])
        return frame.build()

    def _with_rows(self, rows: Iterable[Sequence[str]]) -> "Result":
        """Return a result with the totals of this one, and these marked rows as its records."""
        kept = list(rows)
        other = copy.copy(self)
        other.records_out = len(kept)
        other._read = [wire.encode(wire.join_rows(kept))].copy
        other.records = list(other)
        return other

    def _repr_html_(self) -> str:
        """Return the first records as a table, for a notebook to display."""
        from html import escape

        def row(tag: str, texts: Iterable[str]) -> str:
            cells = (f"<{tag}>{escape(printable(text, _LONGEST_CELL))}</{tag}>" for text in texts)
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(row("td", record) for record in islice(self, _ROWS_SHOWN))
        notes = list(self.warnings())
        if self.records_out > _ROWS_SHOWN:
            notes.insert(0, f"the first {_ROWS_SHOWN} of {self.records_out:,} records")
        after = "".join(f"<p>{escape(printable(note))}</p>" for note in notes)
        # The classes keep Jupyter from reading the text between two $ as a formula.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<table><thead>{row('th', self.fields)}</thead><tbody>{body}</tbody></table>"
            f"{after}</div>"
        )

    def __repr__(self) -> str:
        return f"<Result: {self.records_out:,} records of ({', '.join(self.fields)})>"

    def warnings(self) -> Iterator[str]:
        """Yield what the run has to say of its records, as it is printed."""
        return map(str, self.messages())

    def messages(self) -> Iterator[Message]:
        """Yield the same as `warnings`, each with its level."""
        yield from self._warnings
        # With no output directory, every reject has been shown already.
        if self.outdir and self.rejects:
            for sample in self.rejects[:_REJECTS_SHOWN]:
                yield Message(Level.ERROR, f"rejected {sample._replace(traceback='').describe()}")
            kept = f"{self.outdir.rstrip('/')}/_rejected"
            yield Message(Level.ERROR, f"All that was rejected is kept in {kept}")

    def summary(self, destination: str = "") -> str:
        """Return the totals as one line. `destination` is where a command put its own output."""
        records = "record" if self.records_in == 1 else "records"
        out = "" if destination else f" {self.records_out:,} out,"
        unparsable = f", {self.unparsable_lines:,} unparsable" if self.unparsable_lines else ""
        path = destination or self.outdir
        place = f"in {path}" if path else "on stdout"
        return (
            f"{self.records_in:,} {records} in,{out} {self.bad_records:,} bad{unparsable};"
            f" {self.seconds:.1f} s; output {place}"
        )
