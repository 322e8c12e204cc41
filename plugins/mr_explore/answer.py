"""What becomes of the rows of a question's job: they are filled in, sorted, printed and checked."""

import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any

from mr_explore.chart import draw_chart, first_numeric
from mr_explore.exporters.table import Table
from mr_explore.grid import Screen
from mr_explore.output import RowWriter
from mr_explore.question import Question
from mr_explore.row_filter import RowFilter
from mr_explore.rows import Cells, sorted_rows, spooled
from mr_explore.timelines import PERIOD_FIELDS, Timeline, Timestamps, find_timeline
from mrcore import MRError, UsageError, printable, time_zone
from mrcore.errors import CheckFailed, unknown
from mrcore.model import true_text
from mrcore.model.periods import Periods, parse_span

_MOST_ROWS_NAMED = 10


class Answer:
    """Arranges the rows that a question's job gave, and prints them as text, a table or a chart.

    `zone`, `since` and `until` are the run's, and say which periods there should be.
    """

    def __init__(
        self,
        question: Question,
        zone: str,
        since: Any = None,
        until: Any = None,
        *,
        sort: str | None = None,
        reverse: bool = False,
        fail_if: Sequence[str] = (),
        output: RowWriter | None = None,
        chart: bool = False,
    ) -> None:
        names = question.names
        if reverse and sort is None:
            raise UsageError("--reverse needs --sort COLUMN")
        if sort is not None and sort not in names:
            raise UsageError(f"--sort: {unknown('column', sort, names)}")
        if question.fill and next(iter(question.keys), "") not in PERIOD_FIELDS:
            raise UsageError(
                "--fill needs --every, or a first key among " + ", ".join(PERIOD_FIELDS)
            )
        self.question = question
        self.zone = zone
        self.since = since
        self.until = until
        self.sort = sort
        self.reverse = reverse
        self.output = output
        self.chart = chart
        keys = len(question.keys)
        self._having = RowFilter("--having", question.having, names, keys)
        self._alarms = [RowFilter("--fail-if", [text], names, keys) for text in fail_if]
        # What a span such as 2h counts back from.
        self._started = time.time()
        # How many rows met --fail-if, and the first few of them.
        self._failures = 0
        self._failed_rows: list[str] = []

    @property
    def changes_rows(self) -> bool:
        """Whether `arranged` may give other rows than a job that had records to read."""
        question = self.question
        return bool(self.sort or question.fill or (question.having and not question.keys))

    def warnings(self) -> Iterator[str]:
        for conditions in (self._having, *self._alarms):
            yield from conditions.warnings()

    def arranged(self, rows: Iterable[Cells], ends: Sequence[str] | None = None) -> Iterator[Cells]:
        """Yield the job's rows, which can be read several times, with those for no records.

        `ends` are periods that --fill must reach, in place of those of --since and --until.
        """
        question = self.question
        if not question.keys and not list(islice(rows, 1)):
            rows = [question.empty_values]
        if question.fill:
            rows = self._filled(rows, ends)
        if question.having and not question.filters_in_job:
            rows = filter(self._having.holds, rows)
        if self.sort is not None:
            column = question.names.index(self.sort)
            rows = sorted_rows(((row[column], row) for row in rows), self.reverse)
        return iter(rows)

    def is_alarming(self, row: Cells) -> bool:
        return any(alarm.holds(row) for alarm in self._alarms)

    def watching(self, rows: Iterable[Cells]) -> Iterator[Cells]:
        """Yield rows, and keep for `check` those that meet --fail-if."""
        for row in rows:
            if self.is_alarming(row):
                self._failures += 1
                if self._failures <= _MOST_ROWS_NAMED:
                    cells = zip(self.question.names, map(true_text.escaped, row), strict=True)
                    self._failed_rows.append(" ".join(f"{n}={printable(c, 200)}" for n, c in cells))
            yield row

    def check(self) -> None:
        """Raise CheckFailed if a row met --fail-if. The message has the rows, for cron to mail."""
        if not self._failures:
            return
        rows = "1 row meets" if self._failures == 1 else f"{self._failures:,} rows meet"
        lines = [f"--fail-if: {rows} {' or '.join(map(str, self._alarms))}", *self._failed_rows]
        if self._failures > _MOST_ROWS_NAMED:
            lines.append("...")
        raise CheckFailed("\n  ".join(lines))

    def present(self, names: Cells, rows: Iterable[Cells]) -> None:
        """Arrange the job's rows and print them."""
        # Those that the job declares come with the rows.
        types = dict(getattr(rows, "types", {}))
        rows = getattr(rows, "marked", rows)
        question = self.question
        # Rows that nothing has to look at stay in their blocks.
        if not question.keys or question.having or self.changes_rows or self._alarms:
            rows = self.watching(self.arranged(rows))
        self.write(names, rows, types)

    def write(self, names: Cells, rows: Iterable[Cells], types: Mapping[str, str] = {}) -> None:
        """Print rows that are already arranged."""
        if self.chart:
            with spooled(rows) as again:
                self._draw(names, again)
            return
        output = self.output or RowWriter("table" if sys.stdout.isatty() else "tsv", False, False)
        if isinstance(output.exporter, Table):
            output.exporter.always_rounds = True
        columns = zip(self.question.columns, names[len(self.question.keys) :], strict=True)
        lists = {name: "json" for given, name in columns if given in self.question.list_columns}
        try:
            output.write(names, rows, {**types, **lists})
        except BrokenPipeError:
            # The reader, such as `head`, wants no more, but an alert must still see every row.
            if self._alarms:
                for _ in rows:
                    pass
                self.check()
            raise

    def _draw(self, names: Cells, rows: Iterable[Cells]) -> None:
        question = self.question
        candidates = list(range(len(question.keys), len(names)))
        if self.sort in names[len(question.keys) :]:
            candidates.insert(0, names.index(self.sort))
        value = first_numeric(names, rows, candidates)
        # The periods that --top or --having leaves out are not empty.
        is_cut = question.having or (
            question.top and next(iter(question.keys), "") not in question.per
        )
        if question.keys and not (is_cut or self.changes_rows):
            timeline = self._timeline(rows)
            if timeline:
                with_ends = self._with_ends(rows, self._range_ends(timeline))
                rows = timeline.filled(with_ends, self._empty_cells, False)
        with spooled(rows) as again:
            draw_chart(names, again, value, Screen(sys.stdout.buffer), for_reading=True)

    @property
    def _empty_cells(self) -> list[str]:
        """What follows the period in the row of a period with no records."""
        return [*[""] * (len(self.question.keys) - 1), *self.question.empty_values]

    def _filled(self, rows: Iterable[Cells], ends: Sequence[str] | None) -> Iterator[Cells]:
        timeline = self._timeline(rows)
        if timeline is None:
            raise MRError(f"--fill cannot read the values of {self.question.keys[0]} as periods")
        if ends is None:
            ends = [*self._range_ends(timeline), *timeline.cycle_ends]
        return timeline.filled(self._with_ends(rows, ends), self._empty_cells, False, whole=True)

    def _with_ends(self, rows: Iterable[Cells], ends: Iterable[str]) -> Iterable[Cells]:
        """Add a row for each of these periods that has none."""
        absent = set(ends).difference([""], (row[0] for row in rows))
        return chain(rows, ([label, *self._empty_cells] for label in absent))

    def range_ends(self) -> list[str]:
        """Return the first and last period of --every that --since and --until call for."""
        assert self.question.every
        return self._range_ends(Timestamps(Periods(self.question.every, time_zone(self.zone))))

    def _range_ends(self, timeline: Timeline) -> list[str]:
        """Return the first and last period of --since and --until, where those are given."""
        from mrcore.seams import moment

        since, until, zone, now = self.since, self.until, self.zone, self._started
        ends = [moment(since, zone, now)] if since else []
        if until:
            ends.append(moment(until, zone, now) - 1)
        elif since and parse_span(str(since)) is not None:
            ends.append(int(now))  # "The last two hours" go on to now, as an outage may.
        moments = (datetime.fromtimestamp(max(0, min(end, now)), time_zone(zone)) for end in ends)
        return list(map(timeline.label_at, moments))

    def _timeline(self, rows: Iterable[Cells]) -> Timeline | None:
        """Return the time axis, if the first key is a period."""
        question, zone = self.question, time_zone(self.zone)
        if question.every:
            return Timestamps(Periods(question.every, zone))
        return find_timeline(question.keys[0], rows, zone)
