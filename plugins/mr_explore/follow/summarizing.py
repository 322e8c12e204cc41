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
from mr_explore.follow.closing import OpenPeriods, start_of
from mr_explore.follow.follower import Follower, Parsed
from mr_explore.follow.groups import Groups, finish, keyed_states
from mr_explore.follow.live_view import LiveView
from mr_explore.follow.options import check_settings, check_streams, refusal
from mr_explore.follow.printing import LinePrinter, TablePrinter
from mr_explore.rows import Cells
from mrcore import Aggregator, MRError, decode, time_zone
from mrcore.cli import report
from mrcore.cli.commanding import reporter
from mrcore.errors import CheckFailed
from mrcore.model.periods import Periods
from mrcore.run.detection import list_files
from mrcore.seams import Task
from mrcore.streaming.map_task import run_map
from mrcore.streaming.reader import RecordReader
from mrcore.streaming.tally import BAD, READ, UNPARSABLE

# How long the lines of one record may be apart, and how long a period waits for stragglers.
_HOLD_SECONDS = 3
GRACE_SECONDS = 2
_REDRAW_SECONDS = 0.5
# With many groups, drawing takes at most one part in this many of the time.
_IDLE_PER_DRAWING = 5


def follow_summary(answer: Answer, settings: Mapping[str, Any], tail: int | None) -> None:
    """Answer a question on growing logs, until they end or a signal comes."""
    started = time.monotonic()
    summary = make_summary(answer, settings, tail)
    follower = summary.follower
    with summary.showing():
        loop.run(follower, summary)
    summary.end()
    report(follower.result(time.monotonic() - started))
    answer.check()
    if settings.get("fail_if_empty") and (paths := follower.empty_paths()):
        raise CheckFailed(f"--fail-if-empty: no record of {list_files(paths)} met the conditions")


def make_summary(answer: Answer, settings: Mapping[str, Any], tail: int | None) -> "Summary":
    """Return the summary that suits stdout, or refuse a question that cannot be followed."""
    check_settings(settings)
    question = answer.question
    for name, aggregator in question.aggregators.items():
        kind = type(aggregator)
        if kind.merge is Aggregator.merge:
            raise refusal(name, f"{kind.__name__} has no merge(), so new records cannot be added")
    follower = Follower(question.job, {**settings, "detect": "always"}, tail, _HOLD_SECONDS)
    if sys.stdout.isatty() and (answer.output is None or answer.output.is_table):
        return _Redrawn(follower, answer)
    if question.every:
        return _ByPeriod(follower, answer)
    if list(settings["indir"]) != ["-"]:
        reporter().note("the answer comes at Ctrl-C; with --every, each period's comes as it ends")
    return Summary(follower, answer)


class Summary(loop.Consumer):
    """Keeps the groups of a question up to date, and prints them at the end."""

    # Whether the records of a period that has closed are left out.
    drops_late = False

    def __init__(self, follower: Follower, answer: Answer) -> None:
        self.follower = follower
        self.answer = answer
        self.names = answer.question.names
        every = answer.question.every
        self.periods = None
        if every:
            self.periods = OpenPeriods(Periods(every, time_zone(answer.zone)), time.time())
        # The keys of each open period, by its label.
        self.keys: dict[str, set[bytes]] = {}
        self.late_records = 0

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.follower.step)

    def showing(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def take(self, new: list[Parsed], now: float) -> None:
        blocks: list[bytes] = []
        if new:
            run_map(self.follower.step, new, blocks.append, self.follower.task)
        if self.periods is None:
            for key, state in keyed_states(blocks):
                self.groups.add(key, state)
            return

        seen, late = set(), set()
        for key, state in keyed_states(blocks):
            label = decode(key.split(b"\t")[self.follower.step.mapped.index(PERIOD)])
            if self.periods.is_late(label):
                late.add(label)
            else:
                seen.add(label)
                self.keys.setdefault(label, set()).add(key)
            if not (label in late and self.drops_late):
                self.groups.add(key, state)
        if late and self.drops_late:
            self._count_late(new, late)
        self.periods.saw(seen, time.time())
        if not self.follower.has_unread_files:
            self._close_periods(self.periods)

    def on_close(self, keys: list[bytes], ends: list[str]) -> None:
        """Deal with the groups of periods that have closed. `ends` are those for --fill."""

    def end(self) -> None:
        self.answer.present(self.names, self.all_rows(self.follower.task))

    def rows_of(self, keys: Sequence[bytes], task: Task) -> list[list[str]]:
        return finish(self.follower.binder.plan, self.groups.lines(keys), task) if keys else []

    def all_rows(self, task: Task) -> list[list[str]]:
        return self.rows_of(list(self.groups.states), task) if self.follower.binder.plan else []

    def first_unclosed(self, periods: OpenPeriods) -> list[str]:
        """Return the period from which --fill goes on, if that is known."""
        if periods.closed_until is not None:
            return [periods.periods.label(periods.closed_until)]
        return self.answer.range_ends()[:1] if self.answer.since else []

    def _close_periods(self, periods: OpenPeriods) -> None:
        first = self.first_unclosed(periods)
        clock, grace = time.time(), GRACE_SECONDS + self.follower.delay
        closed = periods.close(clock, grace)
        if self.answer.question.fill:
            closed += periods.close_empty(clock, grace)
        if closed:
            keys = [key for label in closed for key in self.keys.pop(label, ())]
            self.on_close(keys, [*first, *closed])

    def _count_late(self, new: list[Parsed], labels: set[str]) -> None:
        """Count the records of closed periods. A state need not tell, so they are mapped again."""
        step = self.follower.step
        position = step.mapped.index(PERIOD)
        reader = RecordReader(self.follower.task.side_files, max_bad=sys.maxsize)
        mapped = reader.map(step._replace(reduction=None), new)
        records = Counter(row[position] for rows in mapped for row in rows)
        if not self.late_records:
            reporter().warn(f"{min(labels)} is already printed, so its new records are left out")
        self.late_records += sum(records[label] for label in labels)


class _Redrawn(Summary):
    """Shows the whole answer on a terminal, and draws it again when it changes."""

    def __init__(self, follower: Follower, answer: Answer) -> None:
        super().__init__(follower, answer)
        self._view = LiveView()
        self._status = ""
        self._due = 0.0
        # The first and the latest period that has closed, which may be empty.
        self._closed: list[str] = []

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

    def on_close(self, keys: list[bytes], ends: list[str]) -> None:
        self._closed = [(self._closed or ends)[0], ends[-1]]
        self._status = ""
        rows = self.answer.arranged(self.rows_of(keys, self._scratch_task()), ends)
        self.is_done = any(map(self.answer.is_alarming, rows))

    def end(self) -> None:
        self.answer.write(self.names, self.answer.watching(self._arranged(self.follower.task)))

    def _scratch_task(self) -> Task:
        """Return a task whose counts are not those of the run."""
        return RecordReader(self.follower.task.side_files).task

    def _arranged(self, task: Task) -> list[Cells]:
        ends = [*self.answer.range_ends(), *self._closed] if self.periods else None
        return list(self.answer.arranged(self.all_rows(task), ends))

    def _draw(self) -> None:
        rows = self._arranged(self._scratch_task())
        # Of periods, the latest matter most.
        keeps_last = self.periods is not None and self.answer.sort is None
        room = self._view.most_rows
        shown = rows[-room:] if keeps_last else rows[:room]

        def write() -> None:
            with contextlib.suppress(MRError):  # A chart may have no numbers yet.
                self.answer.write(self.names, shown)

        more = f"{len(shown):,} of {len(rows):,} rows; " if len(shown) < len(rows) else ""
        self._view.draw(write, more + self._status, keeps_last)

    def _describe(self) -> str:
        tally = self.follower.task.tally
        rejected = tally.total(BAD) + tally.total(UNPARSABLE)
        text = f"records read: {tally.counts[READ, 1]:,}"
        if rejected:
            text += f", rejected: {rejected:,}"
        if self.follower.is_behind:
            text += ", and more to read"
        return f"{text}; Ctrl-C ends"


class _ByPeriod(Summary):
    """Prints the rows of each period once, when it closes, and then forgets its groups."""

    drops_late = True

    def __init__(self, follower: Follower, answer: Answer) -> None:
        super().__init__(follower, answer)
        question, output = answer.question, answer.output
        one_by_one = "in a pipe, periods are printed one by one"
        if answer.chart:
            raise refusal("--chart", f"{one_by_one}, and their bars cannot be scaled again")
        if question.top and PERIOD not in question.per:
            raise refusal("--top", f"{one_by_one}; add --per {PERIOD}")
        if answer.sort == PERIOD and answer.reverse:
            raise refusal("--reverse", f"{one_by_one}, from the earliest")
        if output:
            check_streams(output)
        is_table = output and output.is_table
        self._printer = TablePrinter(True) if is_table else LinePrinter(answer.write)

    def on_close(self, keys: list[bytes], ends: list[str]) -> None:
        arranged = self.answer.arranged(self.rows_of(keys, self.follower.task), ends)
        # --sort orders the rows within a period.
        rows = sorted(arranged, key=lambda row: start_of(row[0]) if row[0] else -sys.maxsize)
        if rows:
            self._printer.print(self.names, list(self.answer.watching(rows)))
        self.is_done = any(map(self.answer.is_alarming, rows))
        for key in keys:
            del self.groups.states[key]

    def end(self) -> None:
        assert self.periods
        ends = [label for label in self.answer.range_ends() if not self.periods.is_late(label)]
        if ends or any(self.keys):
            ends += self.first_unclosed(self.periods)
        self.on_close([key for keys in self.keys.values() for key in keys], ends)
        if self.late_records:
            records = "1 record" if self.late_records == 1 else f"{self.late_records:,} records"
            reporter().warn(f"{records} came too late to be counted")
