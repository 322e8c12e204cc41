"""The format `auto`, which tells each file's format from its first lines."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import attrs

from mr_importers.detection.trial import Candidate, Search, Trial, Trials, rank
from mr_importers.sampling import Sample
from mr_importers.tables.delimited import why_not_a_table
from mrcore import Importer, MRError, WrongFormat, printable

_LINES = 200
# Enough to see that a file is like an earlier one.
_FEW_LINES = 30
_CHARACTERS = 100_000
_HUGE_LINE = 300_000
# The name of a file whose lines may well not be its records. It may be compressed.
_DATA_FILE = r"(?i)\.(?:csv|json|xml|ya?ml)(?:\.(?:gz|bz2|xz|zst))?$"


class Auto(Importer):
    """Whichever installed format reads the first lines.

    Wrappers and other delimiters are tried too. If two formats would read the lines differently,
    or none reads most of them, the error says so. Options go to the format that is chosen.

    Example: mr import auto /var/log/nginx/access.log* -o logs
    """

    name = "auto"
    certainty = 0

    def detect_formats(
        self,
        samples: Iterable[tuple[str, Sequence[str]]],
        installed: Sequence[type[Importer]],
        fields: Collection[str] = (),
    ) -> dict[str, Importer | MRError]:
        """Return the importer of each file that has lines, or the reason why it has none."""
        detector = _Detector(Search(installed, self.unwrap))
        for file, lines in samples:
            if first := _first_lines(lines, _LINES):
                detector.add(Sample(first, file, fields))
        detector.finish(prefer_one_format=not fields)
        found: dict[str, Importer | MRError] = dict(detector.errors)
        for group in detector.groups:
            importer = self._build(group.candidate)
            if group.trial.caveat:
                importer.note(f"{printable(group.sample.file)}: {group.trial.caveat}")
            found.update(dict.fromkeys(group.files, importer))
        return found

    def choose(
        self, samples: Mapping[str, Sequence[str]], installed: Sequence[type[Importer]]
    ) -> Importer:
        """Return the one format that reads all the samples, but for those that no format reads."""
        search = Search(installed, self.unwrap)
        common: Trials = {}
        first_file = ""
        unknown: list[Sample] = []
        for file, lines in samples.items():
            sample = Sample(_first_lines(lines, _LINES), file)
            found = search.fitting(sample)
            if not found:
                if sample.lines:
                    unknown.append(sample)
            elif not common:
                common, first_file = found, file
            elif both := {c: common[c].joined(found[c]) for c in common if c in found}:
                common = both
            else:
                raise MRError(
                    f"the files are in different formats: {printable(first_file)} is "
                    f"{rank(common)[0]}, and {printable(file)} is {rank(found)[0]}. "
                    f"Read them apart, or name one format {_where()}."
                )
        if common:
            return self._build(_only_best(common, first_file))
        if unknown:
            raise _no_format(unknown[0])
        raise MRError(f"cannot tell the format of an input with no lines. {_advice()}")

    def parse(self, line: str) -> Sequence[str]:
        raise MRError("auto reads no lines itself: choose() gives the format that does")

    def _build(self, candidate: Candidate) -> Importer:
        """Make the importer, with the options that were given to `auto`."""
        given = attrs.asdict(self, filter=lambda field, value: value != field.default)
        return candidate.build(**given)


@attrs.define(eq=False)
class _Group:
    """The files of one format, with the sample and the trial of the first."""

    candidate: Candidate
    sample: Sample
    trial: Trial
    files: list[str]
    # The fields of all the files.
    names: set[str]
    # For a wrapper: whether it holds text in no format, by the punctuation of a line.
    is_plain: dict[str, bool] = attrs.field(factory=dict)


class _Detector:
    """Sorts files into groups by format. Only a file that is like no earlier one costs a search."""

    def __init__(self, search: Search) -> None:
        self.groups: list[_Group] = []
        self.errors: dict[str, MRError] = {}
        self._search = search
        self._unknown: list[Sample] = []

    def add(self, sample: Sample) -> None:
        """Put a file in the group of its format, or keep the reason why it has none."""
        short = sample._replace(lines=_first_lines(sample.lines, _FEW_LINES))
        if self._join_a_group(short):
            return
        found = self._search.fitting(sample)
        if not found:
            self.errors[sample.file] = _no_format(sample)
            self._unknown.append(short)
            return
        try:
            best = _only_best(found, sample.file)
        except MRError as error:
            self.errors[sample.file] = error
            return
        group = next((group for group in self.groups if group.candidate == best), None)
        if group is None:
            group = _Group(best, sample, found[best], [], set())
            self.groups.append(group)
        group.files.append(sample.file)
        group.names.update(found[best].names)

    def finish(self, prefer_one_format: bool) -> None:
        """Make the result independent of the order in which the files came."""
        # A table with only a header shows no format, but a later file may have the same header.
        for sample in self._unknown:
            if self._join_a_group(sample):
                del self.errors[sample.file]
        self._merge_groups(may_lose_fields=False)
        if prefer_one_format:
            self._merge_groups(may_lose_fields=True)

    def _join_a_group(self, sample: Sample) -> bool:
        """Add the file to a group whose files it is plainly like. Return whether there is one."""
        for group in reversed(self.groups):
            trial = self._search.retry(group.candidate, sample)
            if trial and self._is_like(group, trial, sample):
                group.files.append(sample.file)
                group.names.update(trial.names)
                return True
        return False

    def _is_like(self, group: _Group, trial: Trial, sample: Sample) -> bool:
        """Return whether a group's format reads a sample as well as it read its first file."""
        if trial.rejected or (trial.records and not trial.notes <= group.trial.notes):
            return False
        known = group.names.intersection(trial.names)
        if len(known) * 3 <= len(trial.names) * 2:
            return False
        # A header that other files have is a header, even with no evidence in the rows below it.
        has_known_header = sample.lines[0] == group.sample.lines[0]
        if trial.certainty < group.trial.certainty and not has_known_header:
            return False
        candidate = group.candidate
        if candidate.is_last_resort or (candidate.importer.payload and not candidate.wrapper):
            # It reads a file whatever that holds, so see that no format reads it better.
            return all(self._holds_plain_text(group, line) for line in sample.lines[:3] if line)
        return True

    def _holds_plain_text(self, group: _Group, line: str) -> bool:
        """Return whether only the group's format reads a line. Similar lines are tried once."""
        punctuation = re.sub(r"[\w\s]+", "", line[:200])[:20]
        if punctuation not in group.is_plain:
            found = self._search.fitting(Sample([line]))
            group.is_plain[punctuation] = not found or rank(found) == [group.candidate]
        return group.is_plain[punctuation]

    def _merge_groups(self, may_lose_fields: bool) -> None:
        """Hand a group's files to another group's format, if that reads them as well."""
        for group in list(self.groups):
            for other in self.groups:
                if other is not group and self._reads_as_well(other, group, may_lose_fields):
                    other.files += group.files
                    self.groups.remove(group)
                    break

    def _reads_as_well(self, reader: _Group, group: _Group, may_lose_fields: bool) -> bool:
        if reader.candidate.is_last_resort or group.candidate.is_last_resort:
            return False
        trial = self._search.retry(reader.candidate, group.sample)
        if not (trial and trial.fits and trial.certainty) or trial.rejected > group.trial.rejected:
            return False
        if may_lose_fields:
            return True
        return group.names <= set(trial.names) and trial.agrees_with(group.trial)


def _first_lines(lines: Sequence[str], most: int) -> Sequence[str]:
    """Return the lines to try, or none if all are blank.

    A huge line is left out, or cut short if there is no other.
    """
    huge = [line for line in lines if len(line) > _HUGE_LINE]
    lines = [line for line in lines if len(line) <= _HUGE_LINE]
    if huge and not any(map(str.strip, lines)):
        return [huge[0][:_CHARACTERS]]
    size = filled = 0
    for count, line in enumerate(lines, 1):
        size += len(line)
        filled += bool(line.strip())
        if filled >= most or (size > _CHARACTERS and filled > 2):
            return lines[:count]
    return lines if filled else ()


def _only_best(trials: Trials, file: str) -> Candidate:
    """Return the best candidate, or raise if another is as good and disagrees with it."""
    best = rank(trials)
    if len(best) == 1:
        return best[0]
    choices = "".join(
        f"  {candidate}, with the fields {printable(', '.join(trials[candidate].names), 120)}\n"
        for candidate in best
    )
    raise MRError(
        f"cannot tell the format of {printable(file)}, since these would read the lines "
        f"differently:\n{choices}Name one {_where()}."
    )


def _where() -> str:
    """Say where the running command takes the name of a format."""
    from mrcore.wording import has_option

    return "with --format" if has_option("--format") else "in place of auto"


def _advice() -> str:
    return (
        f"Name the format {_where()}; mr list-importers shows them all. "
        "regex reads lines of any shape, and text reads them whole."
    )


def _no_format(sample: Sample) -> MRError:
    """Return the error for a file that no format reads. It says what was seen."""
    start = f"cannot tell the format of {printable(sample.file)}"
    if problem := why_not_a_table(sample.lines):
        return WrongFormat(f"{start}: {problem}")
    example = next(line for line in sample.lines if line.strip())
    if example.startswith(("```", "~~~")):
        return WrongFormat(f"{start}: it is in a Markdown code fence; delete the fence's two lines")
    # `WrongFormat` gets a warning even where unknown text is read as plain lines.
    kind = WrongFormat if re.search(_DATA_FILE, sample.file) else MRError
    return kind(
        f"{start}: none reads most of its first lines, such as:\n"
        f"  {printable(example, 200)}\n{_advice()}"
    )
