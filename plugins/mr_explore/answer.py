"""Present the result of `mr summarize`."""

import sys
from collections.abc import Iterable
from datetime import datetime
from itertools import chain, islice
from typing import NamedTuple

from mr_explore.cells import Cells
from mr_explore.chart import draw_chart, first_numeric
from mr_explore.exporters.table import Table
from mr_explore.output import Output
from mr_explore.question import Question
from mr_explore.screen import Screen
from mr_explore.spool import spooled
from mr_explore.timelines import Stamps, Timeline, find_timeline
from mr_explore.zone import answer_zone
from mrcore import time_zone
from mrcore.model.periods import Periods, parse_span


class Answer(NamedTuple):
    question: Question
    output: Output | None
    chart: bool
    # When the command began, which is what a span such as 2h counts back from.
    started: float

    def present(self, names: Cells, rows: Iterable[Cells]) -> None:
        if not self.question.keys and not list(islice(rows, 1)):
            rows = [self.question.empty_values]
        if self.chart:
            self._draw(names, rows)
            return
        output = self.output or Output("table" if sys.stdout.isatty() else "tsv", False, False)
        if isinstance(output.exporter, Table):
            output.exporter.always_rounds = True
        columns = zip(self.question.aggregators, names[len(self.question.keys) :], strict=True)
        lists = {name: "json" for given, name in columns if given in self.question.list_columns}
        output.write(names, rows, lists)

    def _draw(self, names: Cells, rows: Iterable[Cells]) -> None:
        keys = len(self.question.keys)
        value = first_numeric(names, rows, range(keys, len(names)))
        if timeline := self._timeline(rows):
            empty = [*[""] * (keys - 1), *self.question.empty_values]
            ends = [[label, *empty] for label in self._empty_ends(timeline, rows)]
            rows = timeline.filled(chain(rows, ends), empty, False)
        with spooled(rows) as again:
            draw_chart(names, again, value, Screen(sys.stdout.buffer), for_the_eye=True)

    def _empty_ends(self, timeline: Timeline, rows: Iterable[Cells]) -> set[str]:
        """The periods of --since and --until, if they have no rows: an outage may lie there."""
        from mrcore.cli import settings
        from mrcore.seams import moment

        given, zone, now = settings(), answer_zone(), self.started
        ends = [moment(given["since"], zone, now)] if given.get("since") else []
        ends += [moment(given["until"], zone, now) - 1] if given.get("until") else []
        if not given.get("until") and parse_span(given.get("since") or "") is not None:
            ends.append(int(now))  # "The last two hours" go on to now, as an outage may.
        moments = (datetime.fromtimestamp(max(0, min(end, now)), time_zone(zone)) for end in ends)
        return set(map(timeline.label_at, moments)).difference([""], (row[0] for row in rows))

    def _timeline(self, rows: Iterable[Cells]) -> Timeline | None:
        question, zone = self.question, time_zone(answer_zone())
        # The periods that --top leaves out are not empty.
        if not question.keys or (question.top and question.keys[0] not in question.per):
            return None
        if question.every:
            return Stamps(Periods(question.every, zone))
        return find_timeline(question.keys[0], rows, zone)
