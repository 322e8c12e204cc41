"""`mr summarize --follow`: redraw the answer on a terminal, or print each period when it closes."""

import contextlib
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from mr_explore.answer import Answer
from mr_explore.fields import PERIOD
from mr_explore.follow import loop
from mr_explore.follow.closing import OpenPeriods
from mr_explore.follow.follower import Follower, Parsed
from mr_explore.follow.groups import Groups, finish, keyed_states
from mr_explore.follow.live_view import LiveView
from mr_explore.follow.options import check_settings, check_streams, refusal
from mr_explore.follow.printing import LinePrinter, TablePrinter
from mr_explore.output import answer_zone
from mr_explore.rows import Cells
from mrcore import Aggregator, decode, time_zone
from mrcore.cli import report, reporter
from mrcore.model.periods import Periods
from mrcore.seams import RecordReader, Task
from mrcore.streaming.map_task import run_map
from mrcore.streaming.tally import BAD, READ, UNPARSABLE

# How long the lines of one record may be apart, and how long a period waits for stragglers.
_HOLD_SECONDS = 3
_GRACE_SECONDS = 2
_REDRAW_SECONDS = 0.5
# With many groups, drawing takes at most one part in this many of the time.
_IDLE_PER_DRAWING = 5


def follow_summary(answer: Answer, settings: Mapping[str, Any], tail: int | None) -> None:
    """Answer a question on growing logs, until they end or a signal comes."""
    check_settings(settings)
    question = answer.question
    for name, aggregator in question.aggregators.items():
        if type(aggregator).merge is Aggregator.merge:
            raise refusal(
                name, f"{type(aggregator).__name__} has no merge() to add new records with"
            )
    started = time.monotonic()
    follower = Follower(question.job, {"detect": "always", **settings}, tail, _HOLD_SECONDS)
    summary: Summary
    if sys.stdout.isatty() and (answer.output is None or answer.output.is_table):
        summary = _Redrawn(follower, answer)
    elif question.every:
        summary = ByPeriod(follower, answer)
    else:
        summary = Summary(follower, answer)
        reporter().note("the answer comes at the end, or at Ctrl-C; --every prints as it goes")
    with summary.showing():
        loop.run(follower, summary)
    summary.end()
    report(follower.result(time.monotonic() - started))


class Summary(loop.Consumer):
    """Keeps the groups of a question up to date, and prints them at the end."""

    def __init__(self, follower: Follower, answer: Answer) -> None:
        self.follower = follower
        self.answer = answer

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.follower.step)

    @property
    def names(self) -> Cells:
        question, plan = self.answer.question, self.follower.binder.plan
        return plan[-1].emits if plan else [*question.keys, *question.aggregators]

    def showing(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def take(self, new: list[Parsed], now: float) -> None:
        for key, state in self.mapped(new):
            self.groups.add(key, state)

    def end(self) -> None:
        self.answer.present(self.names, self.all_rows(self.follower.task))

    def mapped(self, new: list[Parsed]) -> list[tuple[bytes, bytes]]:
        """Run a map task, and return the key and the state of each group that it saw."""
        blocks: list[bytes] = []
        if new:
            run_map(self.follower.step, new, blocks.append, self.follower.task)
        return list(keyed_states(blocks))

    def rows_of(self, keys: Sequence[bytes], task: Task) -> list[list[str]]:
        return finish(self.follower.binder.plan, self.groups.lines(keys), task) if keys else []

    def all_rows(self, task: Task) -> list[list[str]]:
        return self.rows_of(list(self.groups.states), task) if self.follower.binder.plan else []


class _Redrawn(Summary):
    """Shows the whole answer on a terminal, and draws it again when it changes."""

    def __init__(self, follower: Follower, answer: Answer) -> None:
        super().__init__(follower, answer)
        self._view = LiveView()
        self._status = ""
        self._due = 0.0

    def showing(self) -> contextlib.AbstractContextManager[None]:
        return self._view.showing()

    def take(self, new: list[Parsed], now: float) -> None:
        super().take(new, now)
        status = self._describe()
        if self._view.is_stale or (status != self._status and now >= self._due):
            self._status = status
            started = time.monotonic()
            self._draw()
            cost = time.monotonic() - started
            self._due = now + max(_REDRAW_SECONDS, cost * _IDLE_PER_DRAWING)

    def _draw(self) -> None:
        rows = self.all_rows(RecordReader(self.follower.task.side_files).task)
        # Of periods, the latest matter most.
        keeps_last = bool(self.answer.question.every)
        room = self._view.most_rows
        shown = rows[-room:] if keeps_last else rows[:room]
        more = f"{len(shown):,} of {len(rows):,} rows; " if len(shown) < len(rows) else ""
        self._view.draw(
            lambda: self.answer.present(self.names, shown), more + self._status, keeps_last
        )

    def _describe(self) -> str:
        tally = self.follower.task.tally
        rejected = tally.total(BAD) + tally.total(UNPARSABLE)
        text = f"{tally.counts[READ, 1]:,} records"
        if rejected:
            text += f", {rejected:,} rejected"
        if self.follower.is_behind:
            text += ", still reading"
        return f"{text}; Ctrl-C ends"


class ByPeriod(Summary):
    """Prints the rows of each period once, when it closes, and then forgets its groups."""

    def __init__(self, follower: Follower, answer: Answer) -> None:
        super().__init__(follower, answer)
        question = answer.question
        assert question.every
        if answer.chart:
            raise refusal("--chart", "in a pipe, bars that are printed cannot be scaled again")
        if question.top and PERIOD not in question.per:
            raise refusal("--top", f"periods are printed one by one; add --per {PERIOD}")
        if answer.output:
            check_streams(answer.output)
        is_table = answer.output and answer.output.is_table
        self._printer = TablePrinter(True) if is_table else LinePrinter(answer.present)
        self.clock = time.time
        self._periods = OpenPeriods(Periods(question.every, time_zone(answer_zone())), self.clock())
        self._keys: dict[str, set[bytes]] = {}
        self.late_records = 0

    def take(self, new: list[Parsed], now: float) -> None:
        labels = set()
        for key, state in self.mapped(new):
            label = decode(key.split(b"\t")[self.follower.step.mapped.index(PERIOD)])
            labels.add(label)
            if not self._periods.is_late(label):
                self.groups.add(key, state)
                self._keys.setdefault(label, set()).add(key)
        late = set(filter(self._periods.is_late, labels))
        if late:
            self._count_late(new, late)
        self._periods.saw(labels - late, self.clock())
        if not self.follower.is_behind:
            self._print(self._periods.close(self.clock(), _GRACE_SECONDS + self.follower.delay))

    def end(self) -> None:
        self._print(list(self._keys))
        if self.late_records:
            records = "1 record" if self.late_records == 1 else f"{self.late_records:,} records"
            reporter().warn(f"{records} came too late, after the period was printed")

    def _print(self, labels: Sequence[str]) -> None:
        keys = [key for label in labels for key in self._keys.pop(label)]
        if rows := self.rows_of(keys, self.follower.task):
            self._printer.print(self.names, rows)
        for key in keys:
            del self.groups.states[key]

    def _count_late(self, new: list[Parsed], labels: set[str]) -> None:
        """Count the records of closed periods. A state need not tell, so they are mapped again."""
        step = self.follower.step
        position = step.mapped.index(PERIOD)
        reader = RecordReader(self.follower.task.side_files, max_bad=sys.maxsize)
        mapped = reader.map(step._replace(reduction=None), new)
        records = Counter(row[position] for rows in mapped for row in rows)
        if not self.late_records:
            reporter().warn(f"a record of {min(labels)} came too late, and is not counted")
        self.late_records += sum(records[label] for label in labels)
