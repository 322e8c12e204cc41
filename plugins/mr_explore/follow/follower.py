"""Run the first step of a job on growing logs, one poll at a time."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from mr_explore.follow.binding import Binder, Sample
from mr_explore.follow.feeds import Feed, open_feed
from mr_explore.follow.logs import CHUNK_SIZE, FileLog, Log
from mr_explore.follow.rotation import Watcher
from mrcore import Job, MRError, Result, UsageError, printable
from mrcore.cli.commanding import reporter
from mrcore.reporter import Level
from mrcore.run.formats import suggesting_others
from mrcore.seams import Batch, Layout, Step, Task, refuse_wrong_format
from mrcore.storage.local_files import local_path
from mrcore.storage.signatures import archive_of, compression_of, is_table
from mrcore.streaming.reading import Readable
from mrcore.streaming.tally import KEPT, UNPARSABLE

_MOST_BYTES_PER_POLL = 2 << 20
# A new log's format is taken to be unknown when this much of it has not shown one.
_LINES_TO_DETECT = 200
_BYTES_TO_DETECT = CHUNK_SIZE // 2
# Fewer unparsable lines may be a banner, and do not show that the format is wrong.
_LINES_TO_REFUSE = 200
_REJECTS_SHOWN = 10
_WARNING_SECONDS = 5
# The memos of derived fields get a quarter of this.
_MOST_MEMORY = 64 << 20
_DECOMPRESSORS = {"gz": "gzip", "bz2": "bzip2", "xz": "xz", "zst": "zstd"}


class Parsed(Readable):
    """Batches of one log, which a map task can read."""

    def __init__(self, feed: Feed, batches: list[Batch], number: int) -> None:
        self.source = feed.source
        self.rank = feed.log.rank
        # Like a split's offset, this orders the records of one log.
        self.start = number
        self.parsed = batches

    def batches(self, layout: Layout, wanted: Sequence[int], task: Task) -> Iterator[Batch]:
        return iter(self.parsed)


class Follower:
    """Gives the records that are new at each poll, as input for `step`. It never waits for a file.

    A record that may get further lines is held until its log has been quiet for `hold` seconds.
    """

    def __init__(
        self,
        make_job: Callable[[], Job],
        settings: Mapping[str, Any],
        tail: int | None,
        hold: float,
    ) -> None:
        self._reporter = reporter()
        # This work has no end, and a bar would disturb the live view.
        self._reporter.shows_progress = False
        self.binder = Binder(make_job, settings)
        if any(format and format.is_binary for format in self.binder.formats):
            raise UsageError("--follow reads lines as they come, but this format is binary")
        checked = self.binder.settings
        memory = min(checked.memory_bytes // 2, _MOST_MEMORY)
        self.task = Task(self.binder.side_files, checked.max_bad, memory, lambda rejected: None)
        self.watcher = Watcher(settings["indir"], tail, self._reporter.warn)
        # Whether the latest poll left bytes unread, and how many it read.
        self.is_behind = False
        self.bytes_read = 0
        self._hold = hold
        # A log that is skipped has None.
        self._feeds: dict[Log, Feed | None] = {}
        self._grown_at: dict[Log, float] = {}
        # Of the logs that have no format yet: their size and `allow_plain` at the last try.
        self._tried: dict[Log, tuple[int, bool]] = {}
        self._numbers = count()
        self._rejects_shown = 0
        self._warned: set[str] = set()
        self._warnings_due: float | None = None
        self._is_first_poll = True
        # The paths that led to a log which is read, is skipped, or had a record that was kept.
        self._paths: Sequence[str] = settings["indir"]
        self._read_inputs: set[str] = set()
        self._skipped_inputs: set[str] = set()
        self._kept_inputs: set[str] = set()
        self._inputs_by_rank: dict[int, set[str]] = {}

    @property
    def step(self) -> Step:
        """The first step. There is one as soon as a poll has given any input."""
        return self.binder.plan[0]

    @property
    def delay(self) -> float:
        """The longest that a record which was read may be held back."""
        holds = any(feed and feed.looks_ahead for feed in self._feeds.values())
        return self._hold if holds else 0

    @property
    def has_unread_files(self) -> bool:
        """Whether it is behind on files, any of which may hold records of any time."""
        return self.is_behind and any(isinstance(log, FileLog) for log in self.watcher.logs)

    def poll(self, now: float, is_last: bool = False) -> list[Parsed]:
        """Return the records that have come. With `is_last`, each log ends where it is now."""
        self._note_kept_records()
        with suggesting_others(self.binder.registry):
            self.watcher.poll(now)
            self._inputs_by_rank = {log.rank: log.inputs for log in self.watcher.logs}
            self._bind_new(now, is_last)
            self._is_first_poll = False
            self.bytes_read = 0
            self.is_behind = False
            found = [self._read(log, now, is_last) for log in list(self.watcher.logs)]
        return [parsed for parsed in found if parsed]

    def check(self, now: float, is_last: bool = False) -> None:
        """Show the first few rejects and new warnings. Fail if the input is not in its format."""
        tally = self.task.tally
        has_many = tally.total(UNPARSABLE) >= _LINES_TO_REFUSE and not self.is_behind
        if self.binder.plan and self.task.max_bad is None and (is_last or has_many):
            with suggesting_others(self.binder.registry):
                refuse_wrong_format(self.step, tally)
        for reject in tally.samples[self._rejects_shown : _REJECTS_SHOWN]:
            self._reporter.error(f"rejected {reject._replace(traceback='').describe()}")
            self._rejects_shown += 1
        if self._warnings_due is None:
            self._warnings_due = now + _WARNING_SECONDS
        elif now >= self._warnings_due and not is_last:
            self._warnings_due = None
            self._show_new_warnings()

    def result(self, seconds: float) -> Result:
        """Return the totals and warnings so far."""
        return Result(self.binder.plan, self.task.tally, seconds, None)

    def empty_paths(self) -> list[str]:
        """Return the paths of which no record has met the conditions, for --fail-if-empty."""
        if len(self._paths) == 1:
            return [] if self.task.tally.total(KEPT) else list(self._paths)
        self._note_kept_records()
        excused = self._kept_inputs | (self._skipped_inputs - self._read_inputs)
        return [path for path in self._paths if local_path(path) not in excused]

    def _note_kept_records(self) -> None:
        """Take over what map tasks found in the logs of the latest poll."""
        for rank, inputs in self._inputs_by_rank.items():
            if self.task.tally.findings.pop((KEPT, rank), False):
                self._kept_inputs |= inputs

    def _show_new_warnings(self) -> None:
        """Say now what a batch run says at its end, since that may be days away."""
        for message in self.result(0).messages():
            # Counts and examples, which change, follow the first sentence or stand in brackets.
            subject = re.split(r"\. | \(", message.text)[0]
            if message.level >= Level.WARNING and subject not in self._warned:
                self._warned.add(subject)
                self._reporter.log(message)

    def _read(self, log: Log, now: float, is_last: bool) -> Parsed | None:
        """Parse what is new in one log, as far as this poll has room for it."""
        feed = self._feeds.get(log)
        if feed is None:
            if log.has_ended:
                self._forget(log)
            return None
        batches: list[Batch] = []
        while True:
            if self.bytes_read >= _MOST_BYTES_PER_POLL:
                self.is_behind = True
                return Parsed(feed, batches, next(self._numbers)) if batches else None
            chunk = log.read()
            if not chunk:
                break
            self.bytes_read += len(chunk)
            self._grown_at[log] = now
            batches += feed.push(chunk)
            if len(chunk) < CHUNK_SIZE and not isinstance(log, FileLog):
                break  # A pipe that trickles would hold up the poll.

        if log.has_ended or is_last:
            batches += feed.close()
            self._report_damage(log)
            self._forget(log)
        elif now - self._grown_at[log] >= self._hold:
            batches += feed.pause()
            self._report_damage(log)
        return Parsed(feed, batches, next(self._numbers)) if batches else None

    def _report_damage(self, log: Log) -> None:
        if isinstance(log, FileLog) and log.damage:
            self._reporter.warn(f"{printable(log.name)} ends early or is damaged; the rest is lost")
            log.damage = None

    def _forget(self, log: Log) -> None:
        self.watcher.remove(log)
        for table in (self._feeds, self._grown_at, self._tried):
            table.pop(log, None)

    def _bind_new(self, now: float, is_last: bool) -> None:
        """Give a feed to each log that has shown enough lines to be read."""
        samples = []
        for log in self.watcher.logs:
            if log in self._feeds or (isinstance(log, FileLog) and log.is_ignored):
                continue
            sample = Sample.of(log, is_last)
            if not sample.first:
                continue
            _check_followable(sample)
            self._grown_at.setdefault(log, now)
            source = self.binder.inherited(sample)
            if source is None:
                samples.append(sample)
            else:
                self._open(log, source)
        # At the start, the files are judged together, and a mistake is reported at once.
        files = [each for each in samples if isinstance(each.log, FileLog)]
        if self._is_first_poll and any(sample.lines > 1 for sample in files):
            self._open_all(self.binder.bind([s for s in files if s.lines > 1], allow_plain=True))
        for sample in samples:
            if sample.log not in self._feeds:
                self._try_binding(sample, now, is_last or sample.log.has_ended)

    def _try_binding(self, sample: Sample, now: float, is_final: bool) -> None:
        """Bind a log that has just begun, or leave it until it has more lines."""
        log = sample.log
        # A lone line that no format reads may be a table's header.
        may_be_header = sample.lines == 1 and self.binder.settings.detect == "always"
        allow_plain = is_final or not may_be_header or now - self._grown_at[log] >= self._hold
        attempt = len(sample.first), allow_plain
        if self._tried.get(log) == attempt and not is_final:
            return
        _, was_reported = self._tried.get(log, (0, False))
        try:
            self._open_all(self.binder.bind([sample], allow_plain))
        except MRError as error:
            source = self.binder.any_that_reads(sample)
            if source is not None:
                self._open(log, source)
            elif (
                is_final or sample.lines >= _LINES_TO_DETECT or len(sample.first) > _BYTES_TO_DETECT
            ):
                raise
            elif allow_plain and not was_reported:
                self._reporter.warn(f"waiting for more of {printable(log.name)}: {error}")
        self._tried[log] = attempt

    def _open_all(self, sources: Mapping[Log, int | None]) -> None:
        for log, source in sources.items():
            if source is None:
                self._feeds[log] = None
                self._skipped_inputs |= log.inputs
            else:
                self._open(log, source)

    def _open(self, log: Log, source: int) -> None:
        self._read_inputs |= log.inputs
        self._feeds[log] = open_feed(log, self.step.mappers[source], source, self.task)


def _check_followable(sample: Sample) -> None:
    """Refuse an input that can be read whole, but not line by line as it comes."""
    name, start = printable(sample.log.name), sample.first
    if isinstance(sample.log, FileLog):
        if is_table(start):
            raise MRError(f"{name} is Parquet or ORC, which has no lines to follow. Leave out -f.")
    elif compression := compression_of(start):
        raise MRError(
            f"{name} is compressed, and --follow reads only text from a pipe. Pipe it through"
            f" `{_DECOMPRESSORS[compression]} -dc` first, or leave out -f."
        )
    elif archive_of(start):
        raise MRError(f"{name} is an archive, which has no lines to follow. Leave out -f.")
