"""Match files to the logs that a dataset knows, which may have grown, moved or been compressed."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from mr_ingest.logs.ambiguity import AmbiguityPolicy
from mr_ingest.logs.files import FileHead, LogFile, is_among
from mr_ingest.logs.fingerprints import (
    REMEMBERED_LINES,
    Comparison,
    Cursor,
    Fingerprint,
    Fingerprinter,
    Relation,
    checksum,
    compare,
)
from mr_ingest.logs.ledger import Log
from mr_ingest.logs.overlap import RememberedLines, Search
from mr_ingest.logs.resuming import Spools

# The CRC of each of the first lines.
Key = tuple[int, ...]

_MOST_NAMES = 8
_HOLDS_ALL = (Relation.SAME, Relation.GROWN)


class LogMatcher:
    """Matches the files of one run to known logs, spools their new lines and updates `logs`."""

    def __init__(
        self,
        logs: Iterable[Log],
        source: str,
        new_options: Callable[[], Mapping[str, Any]],
        spools: Spools,
        policy: AmbiguityPolicy,
    ) -> None:
        self.logs = list(logs)
        self._source = source
        self._new_options = new_options
        self._spools, self._policy = spools, policy
        # Lines of this run's files that the dataset had already.
        self.earlier_lines = 0
        # The file of this run that each log was found in; None if it did not need to be read.
        self._found: dict[int, LogFile | None] = {}
        self._index, self._remembered = LogIndex(), RememberedLines()
        for number in range(len(self.logs)):
            self._remember(number)
        # Those of which a plain import took less than a line, so that their key is no line's.
        self._half_lines = {
            name: [number]
            for number, log in enumerate(self.logs)
            if log.source == source and not log.taken.head
            for name in log.names
        }
        # Those that the first release took, when the ledger had no checksum: by first stretch.
        self._legacy = {
            log.taken.stretches[0]: number
            for number, log in enumerate(self.logs)
            if log.source == source and log.taken.head and not log.names
        }
        self._first_lengths = {length for length, _ in self._legacy}

    def take(self, files: Iterable[LogFile], unchanged: Collection[str]) -> None:
        """Spool the new lines of the files. `unchanged` names others, which need no reading."""
        for number, log in enumerate(self.logs):
            if log.source == self._source and any(name in unchanged for name in log.names):
                self._found[number] = None
        # A file is judged to be new or edited only when it is known which logs others continue.
        others = [file for file in files if not self._continues(self._head_of(file))]
        for head in map(self._head_of, others):
            if not (self._continues(head) or self._is_older_copy(head)):
                self._check_first_lines(head)
                self._take_as_new(head)

    def _head_of(self, file: LogFile) -> FileHead:
        return FileHead(file, self._spools.importer)

    def _remember(self, number: int) -> None:
        """Index a log by its first lines and its sampled ones."""
        log = self.logs[number]
        self._index.add(number, log.taken.key)
        if log.source == self._source:
            self._remembered.add(number, log.taken)

    def _candidates(self, head: FileHead, own_source: bool = True) -> list[int]:
        """Return the logs that start as the file does, the longest first."""
        numbers = [
            number
            for number in self._index.near(head.key)
            if (self.logs[number].source == self._source) == own_source
            if all(a == b for a, b in zip(self.logs[number].taken.key, head.key, strict=False))
        ]
        return sorted(numbers, key=lambda n: (-self.logs[n].taken.length, n in self._found, n))

    def _is_identified(self, number: int, head: FileHead) -> bool:
        """Return whether the shared first lines identify a log. One repeated line does not."""
        return len(set(self.logs[number].taken.key[: len(head.key)])) > 1

    def _continues(self, head: FileHead) -> bool:
        """If the file holds all of a known log, spool what follows and return True."""
        file = head.file
        if not head.key:
            self._policy.unfinished(file, [log.taken.tail for log in self.logs])
            return True
        begun = [n for n in self._half_lines.get(file.name, ()) if n not in self._found]
        for number in dict.fromkeys([*self._candidates(head), *begun]):
            log, is_duplicate = self.logs[number], number in self._found
            if is_duplicate and not self._is_identified(number, head):
                continue
            known = compare(log.taken, head.blocks())
            if known.relation not in _HOLDS_ALL:
                continue
            is_renamed = not is_among(file.name, log.names)
            if (is_duplicate or is_renamed) and known.lines > head.header_lines:
                self._policy.continued(file, log, known, self._found.get(number))
            if is_renamed:
                self.logs[number] = log._replace(names=[*log.names, file.name][-_MOST_NAMES:])
            if not is_duplicate:
                self.earlier_lines += known.lines
            self._found[number] = file
            if known.relation is Relation.GROWN or not log.names:
                self._extend(number, file, known, head.blocks())
                self._remember(number)
            self._policy.unfinished(file, [log.taken.tail])
            return True
        return False

    def _extend(self, number: int, file: LogFile, known: Comparison, text: Iterator[bytes]) -> None:
        """Spool a file's new lines, if any, and bring its log's fingerprint up to date."""
        log = self.logs[number]
        fingerprinter = Fingerprinter(log.taken)
        if known.relation is Relation.GROWN:
            self._spools.write(number, log, file, known, fingerprinter.watch(text))
            self.logs[number] = log._replace(taken=fingerprinter.result())
        else:
            checksum(fingerprinter.watch(text))
            self.logs[number] = log._replace(
                taken=fingerprinter.result()._replace(tail=log.taken.tail)
            )

    def _is_older_copy(self, head: FileHead) -> bool:
        """Return whether the file is the start of a known log, and so has nothing new."""
        unproven = None
        for number in self._candidates(head):
            log, original = self.logs[number], self._found.get(number)
            if not self._is_identified(number, head):
                continue
            if compare(log.taken, head.blocks()).relation is not Relation.SHORTER:
                continue
            length, crc = checksum(head.blocks())
            if original and checksum(Cursor(original.blocks()).take(length)) != (length, crc):
                continue
            if original or crc in log.copies or len(head.key) < REMEMBERED_LINES:
                self.logs[number] = log._replace(copies=sorted({*log.copies, crc}))
                if head.has_records:
                    self._policy.older_copy(head.file)
                return True
            unproven = log
        if unproven:
            self._policy.unproven_copy(head.file, unproven)
        return unproven is not None

    def _check_first_lines(self, head: FileHead) -> None:
        """Stop or warn if the first lines of a seemingly new file are those of a known log."""
        file, candidates = head.file, self._candidates(head)
        for length in self._first_lengths:
            rival = self._legacy.get(checksum(Cursor(head.blocks()).take(length)))
            if rival is not None and rival not in candidates:
                known = compare(self.logs[rival].taken, head.blocks())
                if known.relation in _HOLDS_ALL:
                    raise self._policy.contradiction(file)
        for number in candidates:
            log = self.logs[number]
            if not self._is_identified(number, head):
                if head.has_records and len(set(head.key)) == 1:
                    self._policy.same_first_line(file, log)
                    break
            elif number not in self._found and self._shares_distinctive_head(log, head):
                raise self._policy.changed_further_down(file, log)
        for number in self._candidates(head, own_source=False):
            log = self.logs[number]
            has_its_name = not log.names or is_among(file.name, log.names)
            if has_its_name and compare(log.taken, head.blocks()).relation in _HOLDS_ALL:
                self._policy.other_source(file, log)
                break

    def _shares_distinctive_head(self, log: Log, head: FileHead) -> bool:
        """Return whether the first lines, which the file shares, are particular to the log."""
        if min(len(head.key), len(log.taken.head)) < REMEMBERED_LINES:
            return False
        is_banner = head.starts_with_banner and bool(log.taken.last)
        return not (is_banner or self._remembered.are_common(head.key))

    def _take_as_new(self, head: FileHead) -> None:
        """Spool a file as a new log, and stop or warn if it holds lines of another."""
        file = head.file
        search = Search(self._remembered)
        number = len(self.logs)
        self.logs.append(Log(Fingerprint(), self._source, [file.name], self._new_options()))
        self._extend(number, file, Comparison(Relation.GROWN), search.watch(head.blocks()))
        for other in search.logs():
            log = self.logs[other]
            overlap = search.overlap(other, log.taken, head.header_lines, head.has_timestamps)
            if other in self._found:
                self._policy.overlaps_present(head, log, overlap, self._found[other])
            else:
                self._policy.overlaps_absent(head, log, overlap)
        for other in self._remembered.begun_at(head.lines):
            self._policy.same_times(head, self.logs[other], self._found.get(other))
        self._found[number] = file
        self._remember(number)
        self._policy.unfinished(file, [])


class LogIndex:
    """Finds, among thousands of logs, those whose first lines agree with a file's."""

    def __init__(self) -> None:
        self._logs: dict[Key, set[int]] = defaultdict(set)
        self._sorted: list[Key] = []

    def add(self, number: int, key: Key) -> None:
        if key not in self._logs:
            insort(self._sorted, key)
        self._logs[key].add(number)

    def near(self, key: Key) -> set[int]:
        """Return the logs whose key starts with this one, or is or once was its start."""
        later = (self._sorted[i] for i in range(bisect_left(self._sorted, key), len(self._sorted)))
        longer = takewhile(lambda other: other[: len(key)] == key, later)
        shorter = (key[:length] for length in range(1, len(key)))
        return {number for other in (*shorter, *longer) for number in self._logs.get(other, ())}
