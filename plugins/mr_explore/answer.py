"""Present the result of `mr summarize`."""

import sys
from collections.abc import Iterable
from datetime import datetime
from itertools import chain, islice
from typing import NamedTuple

from mr_explore.chart import draw_chart, first_numeric
from mr_explore.exporters.table import Table
from mr_explore.grid import Screen
from mr_explore.output import RowWriter, answer_zone
from mr_explore.question import Question
from mr_explore.rows import Cells, spooled
from mr_explore.timelines import Timeline, Timestamps, find_timeline
from mrcore import time_zone
from mrcore.model.periods import Periods, parse_span


class Answer(NamedTuple):
    """Prints the rows that a question's job gave, as text, as a table or as a chart."""

    question: Question
    output: RowWriter | None
    chart: bool
    # When the command began, which is what a span such as 2h counts back from.
    started: float

    def present(self, names: Cells, rows: Iterable[Cells]) -> None:
        # Those that the job declares come with the rows.
        types = dict(getattr(rows, "types", {}))
        if not self.question.keys and not list(islice(rows, 1)):
            rows = [self.question.empty_values]
        if self.chart:
            self._draw(names, rows)
            return
        output = self.output or RowWriter("table" if sys.stdout.isatty() else "tsv", False, False)
        if isinstance(output.exporter, Table):
            output.exporter.always_rounds = True
        columns = zip(self.question.aggregators, names[len(self.question.keys) :], strict=True)
        types |= {name: "json" for given, name in columns if given in self.question.list_columns}
        output.write(names, rows, types)

    def _draw(self, names: Cells, rows: Iterable[Cells]) -> None:
        keys = len(self.question.keys)
        value = first_numeric(names, rows, range(keys, len(names)))
        if timeline := self._timeline(rows):
            empty = [*[""] * (keys - 1), *self.question.empty_values]
            ends = [[label, *empty] for label in self._empty_ends(timeline, rows)]
            rows = timeline.filled(chain(rows, ends), empty, False)
        with spooled(rows) as again:
            draw_chart(names, again, value, Screen(sys.stdout.buffer), for_reading=True)

    def _empty_ends(self, timeline: Timeline, rows: Iterable[Cells]) -> set[str]:
        """Return the periods of --since and --until that have no rows, as in an outage."""
        from mrcore.cli import settings
        from mrcore.seams import moment

        since, until = settings().get("since"), settings().get("until")
        zone, now = answer_zone(), self.started
        ends = [moment(since, zone, now)] if since else []
        if until:
            ends.append(moment(until, zone, now) - 1)
        elif since and parse_span(since) is not None:
            ends.append(int(now))  # "The last two hours" go on to now, as an outage may.
        moments = (datetime.fromtimestamp(max(0, min(end, now)), time_zone(zone)) for end in ends)
        return set(map(timeline.label_at, moments)).difference([""], (row[0] for row in rows))

    def _timeline(self, rows: Iterable[Cells]) -> Timeline | None:
        """Return the time axis of the chart, if its first key is a period."""
        question, zone = self.question, time_zone(answer_zone())
        # The periods that --top leaves out are not empty.
        if not question.keys or (question.top and question.keys[0] not in question.per):
            return None
        if question.every:
            return Timestamps(Periods(question.every, zone))
        return find_timeline(question.keys[0], rows, zone)
