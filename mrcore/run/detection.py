"""Format detection: sample every input file, and group the files by the format that reads them.

The core knows no format. The importer that overrides `Importer.detect_formats` decides.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

import attrs

from mrcore.errors import MRError, UsageError, WrongFormat, printable
from mrcore.model import wire
from mrcore.model.components import overrides
from mrcore.model.importer import Format, Importer
from mrcore.registry.loading import Registry
from mrcore.reporter import Reporter
from mrcore.run import formats
from mrcore.storage.splits import Split
from mrcore.streaming.parsing import Text
from mrcore.streaming.plan import Layout
from mrcore.streaming.reader import RecordReader
from mrcore.wording import has_option

T = TypeVar("T")

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1 << 20
# Where a file is expensive to open, as on HDFS, only this many at each end are sampled.
_FILES_AT_EACH_END = 2
_REMOTE_REQUESTS = 16
_FILES_NAMED = 5


class FormatGroup(NamedTuple):
    """The files of an input that one format reads."""

    format: Format
    splits: list[Split]


class _Sample(NamedTuple):
    """The first lines of a file or an archive's member, or the reason why it has none."""

    split: Split
    file: str
    lines: list[str]
    error: MRError | None = None


class _Verdict(NamedTuple):
    """The format of a file, or the reason why it has none. An empty file has None."""

    split: Split
    file: str
    result: Format | MRError | None
    has_tabs: bool
    # The warnings that the detector left in the notes of the importer that it chose.
    warnings: tuple[str, ...] = ()


@attrs.frozen
class Detector:
    """Finds the formats of a run's raw files."""

    registry: Registry
    reporter: Reporter
    encoding: str | None = None
    skip_unknown: bool = False
    # Gives the fields that the job names. One that is in a first row shows it to be a header.
    named_fields: Callable[[], Collection[str]] = tuple

    def groups(self, splits: list[Split], format: Format | None) -> list[FormatGroup]:
        """Group files by format, and refuse those that have none.

        `format` is the importer that the user named. With None, the installed detector is asked.
        """
        format = format or self._installed_detector()
        if overrides(format.build(), Importer, "detect_formats"):
            return self._grouped(splits, format, self._verdicts(splits, format))
        if overrides(format.build(), Importer, "choose"):
            format = self._chosen(both_ends(splits), format)
        return [FormatGroup(format, splits)]

    def groups_unless_plain(self, splits: list[Split]) -> list[FormatGroup]:
        """Return the same as `groups`, but none for plain TSV, or for text that no format reads."""
        detector = self._installed_detector()
        samples = _samples(both_ends(splits), detector, self.reporter)
        if not all(_has_tabs(sample.lines) for sample in samples):
            verdicts = self._verdicts(splits, detector)
            if any(isinstance(each.result, Format) and not each.has_tabs for each in verdicts):
                return self._grouped(splits, detector, verdicts)
            # A file that was nearly read, such as a table with a title, is no plain text.
            errors = [each.result for each in verdicts if isinstance(each.result, WrongFormat)]
            if errors:
                self.reporter.warn(f"each line was taken for a record; {errors[0]}")
        return []

    def guess(self, split: Split) -> Format | None:
        """Return the format of one file, if it has one."""
        results = (each.result for each in self._verdicts([split], self._installed_detector()))
        return next((result for result in results if isinstance(result, Format)), None)

    def _installed_detector(self) -> Format:
        for importer in self._importers():
            if importer.detect_formats is not Importer.detect_formats:
                return formats.resolve(importer, self.encoding, self.registry)
        raise UsageError("no installed plugin detects formats; name one with --format")

    def _importers(self) -> list[type[Importer]]:
        return [entry.component for entry in self.registry.entries("importer")]

    def _chosen(self, splits: list[Split], format: Format) -> Format:
        """Return the one format that an importer's `choose` picks for all the files."""
        samples = {}
        for sample in _samples(splits, format, self.reporter):
            if sample.error:
                raise sample.error
            samples[sample.file] = sample.lines
            if len(samples) == 2 * _FILES_AT_EACH_END:
                break
        importer = format.build().choose(samples, self._importers())
        chosen = formats.resolve(importer, None, self.registry)
        if chosen != format:
            self.reporter.say(f"format: {chosen}")
        return chosen

    def _verdicts(self, splits: list[Split], detector: Format) -> list[_Verdict]:
        """Judge every file. Where that is expensive, the files at both ends speak for the rest."""
        if not all(split.store.seekable or split.is_pipe for split in splits):
            verdicts = self._judge(both_ends(splits), detector)
            results = [each.result for each in verdicts]
            if all(isinstance(each, Format) and each == results[0] for each in results):
                return verdicts
        return self._judge(splits, detector)

    def _judge(self, splits: list[Split], detector: Format) -> list[_Verdict]:
        """Sample the files, and ask the detector for the format of each."""
        verdicts: list[_Verdict] = []

        def readable() -> Iterator[tuple[str, list[str]]]:
            # The lines of thousands of files are not kept.
            for split, file, lines, error in _samples(splits, detector, self.reporter):
                verdicts.append(_Verdict(split, file, error, _has_tabs(lines)))
                if lines:
                    yield file, lines

        found = detector.build().detect_formats(readable(), self._importers(), self.named_fields())
        for index, verdict in enumerate(verdicts):
            result = found.get(verdict.file)
            if isinstance(result, Importer):
                format = formats.resolve(result, None, self.registry)
                verdicts[index] = verdict._replace(result=format, warnings=tuple(result.notes))
            elif result:
                verdicts[index] = verdict._replace(result=result)
        return verdicts

    def _grouped(
        self, splits: list[Split], detector: Format, verdicts: list[_Verdict]
    ) -> list[FormatGroup]:
        """Turn the verdicts into groups, and refuse or skip the files that have no format."""
        known: dict[str, list[_Verdict]] = {}
        errors: dict[str, MRError] = {}
        for verdict in verdicts:
            if isinstance(verdict.result, Format):
                known.setdefault(str(verdict.result), []).append(verdict)
            elif verdict.result:
                errors[verdict.file] = verdict.result
        if errors and not (known and self.skip_unknown):
            raise _refusal(errors, can_skip=bool(known))
        if errors:
            self.reporter.note(f"skipped, since no format reads them: {list_files(errors)}")
        if not known:
            return [FormatGroup(self._chosen([], detector), splits)]

        files_in: dict[Split, set[str]] = {}
        for verdict in verdicts:
            files_in.setdefault(verdict.split, set()).add(verdict.file)
        groups = []
        for name, members in known.items():
            files = dict.fromkeys(member.file for member in members)
            which = f" for {list_files(files)}" if len(known) > 1 else ""
            self.reporter.say(f"format: {name}{which}")
            for warning in members[0].warnings:
                self.reporter.warn(warning)
            format = members[0].result
            assert isinstance(format, Format)
            own = dict.fromkeys(member.split for member in members)
            narrowed = [_without(split, files_in[split].difference(files)) for split in own]
            groups.append(FormatGroup(format, narrowed))
        # Empty files, and those that were not sampled, go with the first format.
        judged = {verdict.split for verdict in verdicts if verdict.result}
        groups[0].splits.extend(split for split in splits if split not in judged)
        return groups


def _without(split: Split, members: set[str]) -> Split:
    """Return a split that leaves out some members of its archive."""
    return attrs.evolve(split, skipped_members=frozenset(members)) if members else split


def _refusal(errors: dict[str, MRError], can_skip: bool) -> MRError:
    first, *others = errors
    message = str(errors[first])
    if others:
        message += f"\nNo format was detected for {list_files(others)} either."
    if can_skip and has_option("--skip-unknown"):
        message += "\nThe other files have a format: --skip-unknown reads only those."
    return MRError(message)


def list_files(files: Collection[str]) -> str:
    """Name some files for a message, and count the rest."""
    names = ", ".join(printable(file) for file in list(files)[:_FILES_NAMED])
    more = len(files) - _FILES_NAMED
    return f"{names} and {more:,} more" if more > 0 else names


def both_ends(splits: list[Split]) -> list[Split]:
    """Return the first and last files that are not empty. Over time, a log's columns change."""
    filled = [split for split in splits if split.size or split.is_pipe]
    return filled[:_FILES_AT_EACH_END] + filled[_FILES_AT_EACH_END:][-_FILES_AT_EACH_END:]


def peek(splits: Sequence[Split], layout: Layout) -> Iterator[tuple[str, Iterator[str]]]:
    """Yield the name of each file or archive member, with its lines, which are read lazily."""
    for split in splits:
        if split.size or split.is_pipe:
            for text in split.peek(layout):
                yield text.file, _lines(text, layout)


def _lines(text: Text, layout: Layout) -> Iterator[str]:
    try:
        if layout.format and layout.format.wrapper:
            yield from (line for _, line, _ in RecordReader().parser(text, layout).lines())
        else:
            yield from chain.from_iterable(map(wire.split_lines, text.blocks))
    except wire.LineTooLong as error:
        raise MRError(f"{printable(text.file)}: {error}") from None


def map_files(
    function: Callable[[Split], Iterable[T]], splits: list[Split], reporter: Reporter, phase: str
) -> Iterator[T]:
    """Yield what a function finds in each file, in order. Remote ones are read several at once."""
    if all(split.store.name == "file" or split.is_pipe for split in splits):
        for split in reporter.tracked(phase, splits):
            yield from function(split)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_REMOTE_REQUESTS) as pool:
        # A batch at a time, or the results for all the files would pile up.
        for start in reporter.tracked(phase, range(0, len(splits), _REMOTE_REQUESTS)):
            batch = splits[start : start + _REMOTE_REQUESTS]
            yield from chain.from_iterable(pool.map(lambda split: list(function(split)), batch))


def _samples(splits: list[Split], detector: Format, reporter: Reporter) -> Iterator[_Sample]:
    # The detector sees any wrapper, and takes it off itself.
    layout = Layout((), format=detector._replace(wrapper=None))
    return map_files(lambda split: _samples_of(split, layout), splits, reporter, "detect")


def _samples_of(split: Split, layout: Layout) -> Iterator[_Sample]:
    for file, lines in peek([split], layout):
        try:
            yield _Sample(split, file, _first_lines(lines))
        except MRError as error:  # It is binary, or not in the encoding.
            yield _Sample(split, file, [], error)


def _first_lines(lines: Iterator[str]) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) == _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(sample) > 2):
            break
    return sample


def _has_tabs(lines: Sequence[str]) -> bool:
    """Return whether a file's first line has a TAB, which makes it plain TSV."""
    return "\t" in next(filter(None, lines), "")
