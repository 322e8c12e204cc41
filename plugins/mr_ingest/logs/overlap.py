"""Notice a file that seems new but holds lines of a known log, as an edited log does."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from mr_ingest.logs.fingerprints import Fingerprint, find_timestamp, moment_of

# In place of a log's number, for a line that several have, such as a banner.
_COMMON = -1
# A rotation may fall within one second, and timestamps may be a little out of order.
_FEWEST_MOMENTS = 3


class Overlap(NamedTuple):
    """Describes the sampled lines of one log that occur in a file."""

    lines: int
    # Whether they are most of the log's first lines, of its middle ones, or of its last.
    is_most: bool
    # How many of them start the file, and whether they start the log too.
    leading: int
    same_start: bool
    # Whether some are from its middle and have dated timestamps, which no later log repeats.
    is_dated: bool


class _Occurrence(NamedTuple):
    """Tells where a sampled line first occurs in a file, and with what timestamp."""

    line: int
    timestamp: bytes | None
    moment: int | None


class RememberedLines:
    """Indexes the sampled first, middle and last lines of all logs."""

    def __init__(self) -> None:
        self.owners: dict[int, int] = {}
        self._begun: dict[int | None, set[int]] = defaultdict(set)

    def add(self, number: int, taken: Fingerprint) -> None:
        for crc in (*taken.head, *taken.middle, *taken.last):
            if self.owners.setdefault(crc, number) != number:
                self.owners[crc] = _COMMON
        if len(taken.moments) >= _FEWEST_MOMENTS:
            for moment in taken.moments[: len(taken.moments) // 2]:
                self._begun[moment].add(number)

    def begun_at(self, lines: Iterable[bytes]) -> list[int]:
        """Return the logs that have the time of one of these lines in their first half."""
        return sorted({number for line in lines for number in self._begun.get(moment_of(line), ())})

    def are_common(self, lines: Iterable[int]) -> bool:
        """Return whether each of these lines occurs in several logs."""
        return all(self.owners.get(crc) == _COMMON for crc in lines)


class Search:
    """Looks for remembered lines in one file, as it is read."""

    def __init__(self, remembered: RememberedLines) -> None:
        self._owners = remembered.owners
        self._first: dict[int, _Occurrence] = {}
        self._times: Counter[int] = Counter()

    def watch(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        before = 0
        for block in blocks:
            lines = block.removesuffix(b"\n").split(b"\n") if self._owners else []
            crcs = list(map(crc32, lines))
            found = self._owners.keys() & crcs
            if found:
                self._times.update(filter(found.__contains__, crcs))
                places = dict(zip(reversed(crcs), reversed(range(len(crcs))), strict=True))
                for crc in found - self._first.keys():
                    place = places[crc]
                    timestamp, moment = find_timestamp(lines[place]), moment_of(lines[place])
                    self._first[crc] = _Occurrence(
                        before + place, timestamp and timestamp[0], moment
                    )
            before += len(lines)
            yield block

    def logs(self) -> list[int]:
        """Return the logs of which some line was found that no other log has."""
        return sorted({self._owners[crc] for crc in self._first} - {_COMMON})

    def overlap(
        self, log: int, taken: Fingerprint, header_lines: int, timestamped: bool
    ) -> Overlap:
        """Measure how much of a log the file has.

        In a `timestamped` file, only lines with a timestamp count. In any other, only those in
        order.
        """
        windows = taken.head, taken.middle, taken.last
        own = {crc for window in windows for crc in window if self._owners[crc] == log}
        seen = {crc: self._first[crc] for crc in own if crc in self._first}
        for crc, (line, timestamp, _) in seen.items():
            if line < header_lines or (timestamped and not timestamp):
                own.remove(crc)
        # Lines that repeat may do so across a rotation too, but only within one second.
        if not (timestamped and len({seen[crc].timestamp for crc in own & seen.keys()}) > 1):
            own = {crc for crc in own if self._times[crc] < 2}
            own -= {crc for window in windows for crc in _repeated(window)}

        places: set[int] = set()
        is_most = False
        for window in windows:
            distinctive = [crc for crc in dict.fromkeys(window) if crc in own]
            found = [self._first[crc].line for crc in distinctive if crc in self._first]
            places.update(found)
            is_most |= 2 * (len(found) if timestamped else _in_order(found)) > len(distinctive) > 1
        leading = next(n for n in range(len(places) + 1) if header_lines + n not in places)
        start = self._first.get(taken.head[header_lines]) if taken.head[header_lines:] else None
        same_start = bool(start and start.line == header_lines)
        moments = {seen[crc].moment for crc in own & seen.keys() if crc in taken.middle} - {None}
        return Overlap(len(places), is_most, leading, same_start, len(moments) >= _FEWEST_MOMENTS)


def shared_moments(blocks: Iterable[bytes], taken: Fingerprint) -> float:
    """Return the share of a log's sampled timestamps that a file has."""
    missing = set(taken.moments)
    for block in blocks:
        missing.difference_update(map(moment_of, block.split(b"\n")))
    return 1 - len(missing) / len(taken.moments)


def _repeated(window: Sequence[int]) -> list[int]:
    return [crc for crc in window if window.count(crc) > 1]


def _in_order(places: Sequence[int]) -> int:
    """Count the places that come after the one before, and the first."""
    if not places:
        return 0
    return 1 + sum(one < other for one, other in pairwise(places))
