"""Try importers on the first lines of a file, and rank those that read them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from mr_importers.sampling import Sample, StatusMessage
from mrcore import MISSING, Importer, Unparsable
from mrcore.model.importer import Preset

# Identifies a record: the lines that had been read when it came, and its number among the records
# that came with those lines.
Position = tuple[int, int]

_MOST_RECORDS = 200
_NONSENSE = ("Nothing to see here", "x", "? ? ?")


class Candidate(NamedTuple):
    """An importer to try, with its options and the wrapper to take off first."""

    importer: type[Importer]
    options: tuple[tuple[str, str], ...] = ()
    wrapper: type[Importer] | None = None

    def build(self, **given: Any) -> Importer:
        unwrap = {"unwrap": self.wrapper.name} if self.wrapper else {}
        return self.importer(**{**dict(self.options), **unwrap, **given})

    @property
    def is_last_resort(self) -> bool:
        """Whether it reads so many logs that any other format which fits comes first."""
        return getattr(self.importer, "is_last_resort", False)

    def __str__(self) -> str:
        options = list(self.options)
        if self.wrapper:
            options.append(("unwrap", self.wrapper.name))
        arguments = ", ".join(f'{name}="{repr(value)[1:-1]}"' for name, value in options)
        return f"{self.importer.name}({arguments})" if options else self.importer.name


class Trial(NamedTuple):
    """What a candidate made of a sample."""

    names: Sequence[str]
    records: dict[Position, Sequence[str]]
    # Lines that are not blank, and those of them that were rejected.
    lines: int
    rejected: int
    certainty: int
    notes: frozenset[str]
    # Whether most records got a note, such as that part of them was dropped.
    lossy: bool
    # What the user should know if this candidate is chosen.
    caveat: str = ""

    @property
    def fits(self) -> bool:
        """Whether it read most of the lines."""
        return bool(self.records) and self.rejected * 2 < self.lines

    def column(self, name: str) -> list[str]:
        index = self.names.index(name)
        return [record[index] for record in self.records.values()]

    def agrees_with(self, other: "Trial") -> bool:
        """Return whether one has all the fields of the other, with the same values."""
        shared = set(self.names) & set(other.names)
        positions = self.records.keys() & other.records.keys()
        if not positions or len(shared) < min(len(self.names), len(other.names)):
            return False
        if other.lossy and not self.lossy and len(self.names) > len(other.names):
            return True
        return all(self._values(at, shared) == other._values(at, shared) for at in positions)

    def fields_with_values(self) -> int:
        columns = zip(*self.records.values(), strict=False)
        return sum(any(text not in MISSING for text in column) for column in columns)

    def joined(self, later: "Trial") -> "Trial":
        """Return one trial that stands for this file's lines, followed by another's."""
        records = dict(self.records)
        # Records are compared by their names, so those of a file with other names are left out.
        if later.names == self.names:
            for (line, index), record in later.records.items():
                records[self.lines + line, index] = record
        return Trial(
            self.names,
            records,
            self.lines + later.lines,
            self.rejected + later.rejected,
            min(self.certainty, later.certainty),
            self.notes | later.notes,
            self.lossy and later.lossy,
        )

    def _values(self, position: Position, names: set[str]) -> dict[str, str]:
        pairs = zip(self.names, self.records[position], strict=False)
        return {name: text for name, text in pairs if name in names}


Trials = dict[Candidate, Trial]


class Search:
    """Finds the installed formats that read a sample, bare or inside a wrapper.

    Optional attributes of an importer steer it. `guesses` lists further sets of options to
    try. `certainty_for(sample)` is called once the sample is read, and replaces `certainty`.
    `caveat()` then gives a warning about the sample, or "".
    A format with `is_last_resort` is taken only if no other fits.
    """

    def __init__(self, installed: Sequence[type[Importer]], unwrap: str) -> None:
        """With `unwrap`, only that wrapper is tried, and no bare format."""
        self._unwrap = unwrap
        self._wrappers = [each for each in installed if each.payload and unwrap in ("", each.name)]
        self._candidates: list[Candidate] = []
        for importer in installed:
            if importer.certainty:
                guesses: list[dict[str, str]] = [{}, *getattr(importer, "guesses", ())]
                self._candidates += [Candidate(importer, tuple(each.items())) for each in guesses]

    def fitting(self, sample: Sample) -> Trials:
        """Return the trials of all the candidates that fit."""
        found = {} if self._unwrap else _fitting(self._candidates, sample)
        for wrapper in self._wrappers:
            # Some formats take off a syslog header themselves.
            bare = {c.importer for c in found if wrapper.certainty == 1 and not c.wrapper}
            inner = [candidate for candidate in self._candidates if candidate.importer not in bare]
            alone = found.get(Candidate(wrapper))
            if alone and _is_enough(alone, sample):
                # It would give way, and its pattern is slow to compile.
                inner = [candidate for candidate in inner if not candidate.is_last_resort]
            if outer := self._unwrapped(wrapper, sample):
                for candidate, trial in _fitting(inner, _payload(wrapper, outer, sample)).items():
                    found[candidate._replace(wrapper=wrapper)] = _within(outer, trial)
        return {c: t for c, t in found.items() if not _gives_way(c, found, sample)}

    def retry(self, candidate: Candidate, sample: Sample) -> Trial | None:
        """Return one candidate's trial, whether or not it fits."""
        if not candidate.wrapper:
            return _attempt(candidate, sample)
        outer = self._unwrapped(candidate.wrapper, sample)
        if not outer:
            return None
        inner = _attempt(candidate, _payload(candidate.wrapper, outer, sample))
        return _within(outer, inner) if inner and inner.certainty else None

    def _unwrapped(self, wrapper: type[Importer], sample: Sample) -> Trial | None:
        outer = _attempt(Candidate(wrapper), sample)
        return outer if outer and outer.fits and (outer.certainty or self._unwrap) else None


def rank(trials: Trials) -> list[Candidate]:
    """Return the best candidate, and then any that is as good and reads the lines differently.

    The best rejects few lines, is the most specific format, and fills the most fields.
    """
    fewest = min(trial.rejected for trial in trials.values())
    close = {c: t for c, t in trials.items() if t.rejected - fewest <= max(t.lines // 10, 1)}
    surest = max(trial.certainty for trial in close.values())

    def merit(candidate: Candidate) -> tuple[int, ...]:
        trial = close[candidate]
        filled, width = trial.fields_with_values(), len(trial.names)
        return -filled, trial.rejected, trial.lossy, width, len(candidate.options)

    chosen: list[Candidate] = []
    for candidate in sorted((c for c in close if close[c].certainty == surest), key=merit):
        if not any(close[other].agrees_with(close[candidate]) for other in chosen):
            chosen.append(candidate)
    return chosen


def _gives_way(candidate: Candidate, found: Trials, sample: Sample) -> bool:
    """Tell whether a candidate is a last resort for which there is no need."""
    if not candidate.is_last_resort:
        return False
    others = {c: t for c, t in found.items() if not c.is_last_resort}
    wrapper = others.pop(Candidate(candidate.wrapper), None) if candidate.wrapper else None
    if others or wrapper is None:
        return bool(others)
    return _is_enough(wrapper, sample)


def _is_enough(wrapper: Trial, sample: Sample) -> bool:
    """Tell whether a wrapper's own fields answer the question, which is not about its text."""
    if "timestamp" in wrapper.names and not any(wrapper.column("timestamp")):
        return False
    asked = {"level", "severity", "message", "pattern"}.intersection(sample.fields)
    if "message" in wrapper.names:
        asked &= {"level"}
    return not asked


def _payload(wrapper: type[Importer], outer: Trial, sample: Sample) -> Sample:
    """Return the sample of the lines that a wrapper holds."""
    return sample._replace(lines=list(map(wrapper().unwrapped, outer.column(wrapper.payload))))


def _within(outer: Trial, inner: Trial) -> Trial:
    # A sure wrapper with a format inside it beats the wrapper alone, and whatever that beats.
    bonus = outer.certainty if outer.certainty > 1 else 0
    return inner._replace(
        rejected=inner.rejected + outer.rejected,
        lines=outer.lines,
        certainty=inner.certainty + bonus,
    )


def _fitting(candidates: Iterable[Candidate], sample: Sample) -> Trials:
    found: Trials = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.is_last_resort):
        if found and candidate.is_last_resort:
            break
        trial = _attempt(candidate, sample)
        if trial and trial.fits and trial.certainty and not _reads_anything(candidate):
            found[candidate] = trial
    return found


def _reads_anything(candidate: Candidate) -> bool:
    trial = _attempt(candidate, Sample(_NONSENSE))
    return bool(trial and trial.certainty and len(trial.records) == len(_NONSENSE))


def _attempt(candidate: Candidate, sample: Sample) -> Trial | None:
    """Read a sample with no wrapper. Return None if the importer needs options, or refuses it."""
    try:
        importer = candidate.importer(**dict(candidate.options))
        importer.names = tuple(importer.field_names(iter(sample.lines)))
        records, rejected = _read(importer, sample.lines)
    except Exception:  # A third party's importer may fail in any way on lines far from its own.
        return None
    return Trial(
        names=[name for name in importer.names if not name.startswith("_mr_")],
        records=records,
        lines=_count_filled(sample.lines),
        rejected=rejected,
        certainty=_certainty(importer, sample),
        notes=frozenset(importer.notes),
        lossy=max(importer.notes.values(), default=0) * 2 > len(records),
        caveat=importer.caveat() if hasattr(importer, "caveat") else "",
    )


def _certainty(importer: Importer, sample: Sample) -> int:
    """Return how specific a format is for a sample that it has read."""
    certainty_for = getattr(importer, "certainty_for", None)
    certainty: int = certainty_for(sample) if certainty_for else importer.certainty
    saved = Preset.of(importer)
    if not (saved.name and certainty):
        return certainty
    # A format file is more specific than its format, if the fields that it names are there.
    known = {*importer.names, *saved.aliases, *(field.name for field in importer.derived)}
    named = [*saved.aliases.values(), *filter(None, importer.time_field.split(","))]
    if not known.issuperset(map(str.strip, named)):
        return 0
    return certainty + (2 if saved.is_own else 1)


def _read(importer: Importer, lines: Sequence[str]) -> tuple[dict[Position, Sequence[str]], int]:
    """Return the records in the lines, and the number of lines that were rejected."""
    records: dict[Position, Sequence[str]] = {}
    taken = accounted = rejected = alongside = 0
    ran_out = False

    def counted() -> Iterator[str]:
        nonlocal taken, ran_out
        for line in lines:
            taken += 1
            yield line
        ran_out = True

    # The sample may stop inside a record, which is no fault of the format's.
    try:
        for item in importer.read(counted()):
            alongside = alongside + 1 if taken == accounted else 0
            if isinstance(item, Unparsable):
                is_cut = ran_out and not importer.looks_ahead
                if not is_cut and not isinstance(item, StatusMessage):
                    rejected += _count_filled(lines[accounted:taken])
            elif item:
                records[taken, alongside] = item
            accounted = taken
            if rejected * 2 > len(lines):
                return {}, rejected
            if alongside > _MOST_RECORDS:
                break
    except Exception:
        if not ran_out:
            raise
    return records, rejected


def _count_filled(lines: Sequence[str]) -> int:
    return sum(1 for line in lines if line.strip())
