"""Decide whether to stop or warn when content does not prove which log a file is."""

from collections.abc import Sequence
from zlib import crc32

from mr_ingest.logs import ledger
from mr_ingest.logs.files import FileHead, LogFile, is_among, looks_rotated
from mr_ingest.logs.fingerprints import REMEMBERED_LINES, Comparison, Relation
from mr_ingest.logs.ledger import Log
from mr_ingest.logs.overlap import Overlap, shared_moments
from mrcore import MRError, printable
from mrcore.cli.commanding import reporter

_IF_ANOTHER = "If it is a different log, append it with a --source NAME of its own."
# How many shared lines rule out a coincidence: under a vanished log's name, and under any other.
_FEWEST_IN_PLACE, _FEWEST = 2, 4


class AmbiguityPolicy:
    """Has one method for each ambiguous finding, which reports it or raises an error."""

    def __init__(self, ledger_path: str) -> None:
        self._ledger_path = ledger_path

    def unfinished(self, file: LogFile, taken_tails: Sequence[int | None]) -> None:
        """Say that a last line with no newline is left out, unless it was imported before."""
        if file.unfinished and crc32(file.unfinished) not in taken_tails:
            reporter().say(
                f"the last line of {_describe(file)} has no newline, so it waits for a later run."
                " If the file is finished, end it with one, or compress it."
            )

    def continued(
        self, file: LogFile, log: Log, known: Comparison, duplicate: LogFile | None
    ) -> None:
        """Say that a file is taken for a log that had another name, or that `duplicate` holds."""
        is_short = known.relation is Relation.GROWN and known.lines < REMEMBERED_LINES
        if duplicate or log.names or is_short:
            reporter().say(
                f"{_describe(file)} begins with all the lines of {_describe(duplicate or log)}, so"
                f" it is taken for that log, and those lines count once. {_IF_ANOTHER}"
            )

    def older_copy(self, file: LogFile) -> None:
        reporter().say(
            f"{_describe(file)} is an older copy of a log already imported. {_IF_ANOTHER}"
        )

    def unproven_copy(self, file: LogFile, log: Log) -> None:
        """Accept or refuse a file that matches the start of a vanished log, but is shorter.

        Its last lines have no checksum, so only a rotated name or damage makes it a likely copy.
        """
        is_rotated = is_among(file.name, log.names) if log.names else looks_rotated(file.name)
        if not (file.is_damaged or (is_rotated and file.name not in log.names)):
            raise _unclear(file, f"begins like {_describe(log)}, but is shorter")
        reporter().say(
            f"{_describe(file)} is taken for an older copy of {_describe(log)}, though its last"
            f" lines cannot be checked. {_IF_ANOTHER}"
        )

    def same_first_line(self, file: LogFile, log: Log) -> None:
        reporter().say(
            f"{_describe(file)} begins with the same line as {_describe(log)}, and is taken for a"
            " different log. If it is a copy, leave it out; if not, give it a --source NAME."
        )

    def other_source(self, file: LogFile, log: Log) -> None:
        """Warn that a file repeats a log which was imported under another --source."""
        source = f"--source {printable(log.source)}" if log.source else "no --source"
        reporter().warn(
            f"{_describe(file)} begins with all the lines of a log that was imported with"
            f" {source}. They are added again, since this source is another."
        )

    def changed_further_down(self, file: LogFile, log: Log) -> MRError:
        return self._edited(
            file, log, f"begins like {_describe(log)}, but has changed further down"
        )

    def contradiction(self, file: LogFile) -> MRError:
        """Return the error for a ledger whose checksums of one log disagree."""
        return ledger.DamagedLedger(
            self._ledger_path, f"its checksums of {_describe(file)} disagree"
        )

    def overlaps_absent(self, head: FileHead, log: Log, overlap: Overlap) -> None:
        """Judge a new file that has lines of a log which no file of this run continues."""
        in_place = _is_in_place(head.file, log)
        if _is_significant(head, overlap, in_place, _FEWEST_IN_PLACE if in_place else _FEWEST):
            raise self._holds_lines(head.file, log)
        is_suspect = overlap.leading or (head.has_timestamps and overlap.lines)
        if (in_place and is_suspect) or overlap.leading >= _FEWEST:
            self._shares_lines(head.file, log)

    def overlaps_present(
        self, head: FileHead, log: Log, overlap: Overlap, holder: LogFile | None
    ) -> None:
        """Judge a new file that has lines of the log in `holder`, as an editor's backup would."""
        in_place = _is_in_place(head.file, log)
        is_significant = _is_significant(head, overlap, in_place, _FEWEST)
        # A program that writes no timestamps may write much the same in each of its logs.
        may_repeat = not head.has_timestamps and holder and is_among(holder.name, log.names[:1])
        if is_significant and in_place and not may_repeat:
            raise self._holds_lines(head.file, log)
        if is_significant or overlap.leading >= _FEWEST:
            self._shares_lines(head.file, holder or log)

    def same_times(self, head: FileHead, log: Log, holder: LogFile | None) -> None:
        """Judge a new file that has the timestamps of a log, which `holder` may continue."""
        file = head.file
        if not _is_in_place(file, log):
            return
        share = shared_moments(head.blocks(), log.taken)
        if share == 1 and not (holder and is_among(holder.name, log.names[:1])):
            raise _unclear(file, f"has the times of {_describe(log)}, but other lines")
        if share > 0.5:
            reporter().warn(
                f"{_describe(file)} covers the same time as {_describe(holder or log)},"
                " and both count. If it is a copy, leave it out; if not, give it a --source NAME."
            )

    def _shares_lines(self, file: LogFile, other: LogFile | Log) -> None:
        reporter().warn(
            f"{_describe(file)} has some lines of {_describe(other)}, and they count in"
            " both. If it is a copy, leave it out; if not, give it a --source NAME."
        )

    def _holds_lines(self, file: LogFile, log: Log) -> MRError:
        return self._edited(
            file, log, f"has lines of {_describe(log)}, but does not start as that did"
        )

    def _edited(self, file: LogFile, log: Log, finding: str) -> MRError:
        caveat = "" if log.names else f" (or else {self._ledger_path} is damaged)"
        return _unclear(file, finding + caveat)


def _is_in_place(file: LogFile, log: Log) -> bool:
    """Return whether the file has one of the log's names, or a rotated form of one."""
    return not log.names or is_among(file.name, log.names)


def _is_significant(head: FileHead, overlap: Overlap, in_place: bool, fewest: int) -> bool:
    """Return whether an overlap is too large to be a coincidence."""
    # Logs that merely start alike are common: banners, and the health checks of two servers.
    starts_within = not overlap.same_start or (in_place and head.has_timestamps)
    is_distinctive = overlap.is_most or (in_place and overlap.is_dated)
    return overlap.lines >= fewest and (
        is_distinctive or (overlap.leading >= fewest and starts_within)
    )


def _unclear(file: LogFile, finding: str) -> MRError:
    return MRError(
        f"{_describe(file)} {finding}, so which lines are new is unclear. If it was edited, leave"
        f" it out or import into a new directory. {_IF_ANOTHER}"
    )


def _describe(what: LogFile | Log) -> str:
    if isinstance(what, LogFile):
        return printable(what.label)
    return f"the log imported from {printable(what.names[0])}" if what.names else "an imported log"
