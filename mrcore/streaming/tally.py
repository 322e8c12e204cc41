"""What a task reports to the client: counts, warnings, and the records that it could not use."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mrcore.errors import MRError, printable
from mrcore.model import true_text, wire

# What `Tally.counts` counts. These are records, by the number of their stage:
READ = "read"
WRITTEN = "written"
BAD = "bad"
# This is above 0 if a record of the first stage met its conditions, by the number of the input:
KEPT = "kept"
# Not zero if a stage's output has a marked text.
MARKED = "marked"
# And these are raw lines, by the number of their source:
PARSED = "parsed"
UNPARSABLE = "unparsable"

# The name of a counter of the job.
ESCAPED = "escaped TAB, LF or CR"
# A warning to which the client adds advice.
UNEVEN_LINES = "the lines have unequal numbers of TABs, and part of some was ignored"

# How many rejects of each kind and source are kept to be shown.
SAMPLES = 20
_EXAMPLES = 5
_LONGEST_EXAMPLE = 200


class Reject(NamedTuple):
    """A bad record or an unparsable line. `line` counts from the split that starts at `offset`."""

    kind: str
    stage: int
    file: str
    offset: int
    line: int
    reason: str
    text: str
    traceback: str = ""
    source: int = 0

    @property
    def place(self) -> str:
        split = f" of the split at byte {self.offset}" if self.offset else ""
        return f"{printable(self.file)}, line {self.line}{split}"

    def describe(self) -> str:
        """Return the place, the reason, the record and any traceback, for the user to read."""
        record = f"\n  record: {printable(self.text, 400)}" if self.text else ""
        trace = f"\n{self.traceback}" if self.traceback else ""
        return f"{self.place}: {printable(self.reason, 600)}{record}{trace}"

    def to_lines(self) -> bytes:
        """Return the lines for `_rejected/`. The original comes last, so its TABs do no harm."""
        file, reason = wire.escape(self.file), wire.escape(self.reason[:600])
        rows = [
            (str(self.stage), file, f"{self.offset}+{self.line + extra}", reason, text)
            for extra, text in enumerate(self.text.split("\n"))
        ]
        return wire.encode(wire.join_rows(rows))


def show_reject_line(line: bytes) -> str:
    """Turn a line of `_rejected/` into a message."""
    _, file, position, reason, text = wire.decode(line).removesuffix("\n").split("\t", 4)
    return printable(f"rejected {file}:{position}: {reason}: {text}")


class TaskFailure(MRError):
    """A task stopped. The driver may still correct the line number of the `culprit` record."""

    def __init__(self, advice: str, culprit: Reject | None = None, samples: Sequence[Reject] = ()):
        super().__init__(advice, culprit, samples)
        self.advice = advice
        self.culprit = culprit
        self.samples = samples

    def __str__(self) -> str:
        return f"{self.culprit.describe()}\n{self.advice}".strip() if self.culprit else self.advice


def met_key(subject: str) -> tuple[str, int]:
    """Return the key in `Tally.counts` which says that some record met a predicate."""
    return "met", zlib.crc32(wire.encode(subject))


def value_subject(subject: str, value: str, exactly: bool) -> str:
    """Return the key in `Tally.examples` of the texts that are, or resemble, a listed value."""
    return f"{'equal to' if exactly else 'like'} {value} in {subject}"


class Tally:
    """The report of one task, or the sum of several tasks' reports."""

    def __init__(self) -> None:
        # The toolkit's own counts, by what is counted and the number of a stage or a source.
        self.counts: Counter[tuple[str, int]] = Counter()
        # The job's counters, which `Component.increment` adds to.
        self.counters: Counter[str] = Counter()
        # Warnings, each with the number of lines that it is about.
        self.notes: Counter[str] = Counter()
        # Some of the values behind a warning, or of those that failed a predicate.
        self.examples: dict[str, list[str]] = {}
        self.samples: list[Reject] = []
        # By the name of a fast path: the tasks that used it, and those that had to give it up.
        self.fast_paths: Counter[str] = Counter()
        self.fallbacks: Counter[str] = Counter()
        # What a reader has found out for the client, under keys that no other task uses.
        self.findings: dict[Any, Any] = {}

    def warn(self, message: str, lines: int = 0) -> None:
        """Record a warning. The user sees it once, with the sum of `lines` over all tasks."""
        self.notes[message] += lines

    def add_examples(self, subject: str, texts: Iterable[str]) -> None:
        """Keep the few lowest texts, which are the same however the work was divided."""
        known = {*self.examples.get(subject, ()), *texts}
        lowest = map(true_text.escaped, sorted(known)[:_EXAMPLES])
        self.examples[subject] = [text[:_LONGEST_EXAMPLE] for text in lowest]

    def total(self, what: str) -> int:
        """Return the sum of one kind of count over all stages or sources."""
        return sum(count for (name, _), count in self.counts.items() if name == what)

    def keep_sample(self, reject: Reject) -> None:
        """Keep a reject, unless there are enough of its kind and source."""
        alike = [s for s in self.samples if (s.kind, s.source) == (reject.kind, reject.source)]
        if len(alike) < SAMPLES:
            self.samples.append(reject)

    def absorb(self, other: "Tally") -> None:
        """Add another tally to this one."""
        self.counts.update(other.counts)
        self.counters.update(other.counters)
        self.notes.update(other.notes)
        self.fast_paths.update(other.fast_paths)
        self.fallbacks.update(other.fallbacks)
        self.findings.update(other.findings)
        for sample in other.samples:
            self.keep_sample(sample)
        for subject, texts in other.examples.items():
            self.add_examples(subject, texts)

    def enforce(self, max_bad: int | None, culprit: Reject | None = None) -> None:
        """Raise TaskFailure if more has been rejected than the job allows.

        With no `max_bad`, one bad record is too many, and the driver judges unparsable lines.
        """
        if max_bad is None:
            too_many = self.total(BAD) > 0
            advice = "To let some bad records pass, and keep them aside, use --max-bad N."
        else:
            too_many = self.total(BAD) + self.total(UNPARSABLE) > max_bad
            advice = f"More than {max_bad} records were bad, the limit that --max-bad sets."
        if too_many:
            raise TaskFailure(advice, culprit or self.samples[0], self.samples)
