"""Find the files behind the followed paths, and tell a new log from one that was rotated.

A renamed file is known by its inode. A copy, which `copytruncate` and compression make, is known by
its first and last bytes: it is left unread while the original holds the log, and then takes its
place.
"""

import contextlib
import glob
import os
import re
import resource
import stat
from collections.abc import Callable, Iterator, Sequence
from itertools import count

from mr_explore.follow.logs import FINGERPRINT_SIZE, FileLog, Log, OpenFile, PipeLog
from mrcore import MRError, UsageError, printable
from mrcore.storage.local_files import local_path
from mrcore.storage.manifest import SCHEMA, is_hidden, is_hidden_match

# How long a deleted file may still be written to, and a truncated one's copy may take to appear.
LINGER_SECONDS = 30
# How long a file that was moved out of sight is watched for a late write.
_FORGET_SECONDS = 3600
# What logrotate and its like add to a name: a number or a date, and perhaps `.gz`.
_ROTATED_SUFFIX = re.compile(r"(\.\d+|[.-]\d{4}-?\d\d-?\d\d[\d_-]*)(\.[a-z0-9]{2,3})?$")

_Inode = tuple[int, int]


class Watcher:
    """Keeps `logs` in step with the files that some paths name, with the oldest log first.

    The rotated names of a path are watched too, since lines may reach them between two polls. The
    files that already have such names at the start are not read.
    """

    def __init__(self, paths: Sequence[str], tail: int | None, warn: Callable[[str], None]) -> None:
        self.logs: list[Log] = []
        self._tail = tail
        self._warn = warn
        self._ranks = count()
        self._patterns: list[str] = []
        self._pipes: list[str] = []
        for path in dict.fromkeys(map(local_path, paths)):
            (self._pipes if _is_pipe(path) else self._patterns).append(path)
        # Files that are empty, or are copies of a log, by their inodes.
        self._waiting: dict[_Inode, OpenFile] = {}
        self._unreadable: set[str] = set()
        self._has_started = False

    @property
    def has_ended(self) -> bool:
        """Whether the inputs were all pipes, and those are closed."""
        return not (self._patterns or self._pipes or self.logs)

    def use_stdin(self, stdin: PipeLog) -> None:
        """Go on with a stdin whose first bytes are already read."""
        self._pipes.remove("-")
        self.logs.append(stdin)

    def poll(self, now: float) -> None:
        """Look at the files once. A log that gets `has_ended` is for its reader to `remove`."""
        if not self._has_started:
            self._start(now)
        if self._refresh(now):
            self._refresh(now)  # A truncated file starts a new log, and its copy is there by now.
        for log in self._file_logs():
            self._settle(log, now)
        self._adopt_waiting(now)

    def remove(self, log: Log) -> None:
        self.logs.remove(log)
        log.close()

    def close(self) -> None:
        for log in self.logs:
            log.close()
        for file in self._waiting.values():
            file.close()

    def _file_logs(self) -> list[FileLog]:
        return [log for log in self.logs if isinstance(log, FileLog) and not log.has_ended]

    def _refresh(self, now: float) -> bool:
        """Open new files and look at all again. Return whether any was found to be truncated."""
        inodes = self._open_new(now)
        # A copy is looked at before its original, which then cannot seem to be the shorter.
        for file in sorted(self._waiting.values(), key=_originals_first, reverse=True):
            file.refresh(now)
        intact = [log for log in self._file_logs() if not log.is_truncated]
        for log in intact:
            log.refresh(now)
            if not log.file.is_deleted:
                log.is_rotated = inodes.get(log.name) != log.file.inode
        return any(log.is_truncated for log in intact)

    def _start(self, now: float) -> None:
        """Take every file that is there for a log of its own, as a batch run would."""
        _allow_many_open_files()
        for pattern in self._patterns:
            if not any(_files_matching(pattern)):
                self._warn(f"there is no input {printable(pattern)} yet; waiting for it")
        named = {path for path, _, is_named in self._listing() if is_named}
        self._open_new(now)
        logs = []
        for file in list(self._waiting.values()):
            file.refresh(now)
            if file.head:
                log = FileLog(self._waiting.pop(file.inode), next(self._ranks))
                log.is_ignored = file.path not in named
                if self._tail is not None and not log.is_ignored:
                    log.skip_to_last(self._tail)
                logs.append(log)
        self.logs += sorted(logs, key=lambda log: log.modified or 0)
        self.logs += [PipeLog(path, next(self._ranks)) for path in self._pipes]
        self._pipes.clear()
        self._has_started = True

    def _listing(self) -> Iterator[tuple[str, str, bool]]:
        """Yield each file with its pattern: those that are named, with True, then rotated ones."""
        for pattern in self._patterns:
            for path in _files_matching(pattern):
                yield path, pattern, True
        for pattern in self._patterns:
            stem = glob.escape(pattern) if os.path.lexists(pattern) else pattern
            for path in sorted(glob.glob(f"{stem}[.-][0-9]*", recursive=True)):
                if _ROTATED_SUFFIX.search(path) and not is_hidden_match(path, pattern):
                    yield path, pattern, False

    def _open_new(self, now: float) -> dict[str, _Inode]:
        """Add the listed files that are not open to those that wait. Return each path's inode."""
        inodes = {}
        logs = self._file_logs()
        known = {log.file.inode: log.file for log in logs if not log.is_truncated} | self._waiting
        for path, pattern, is_named in self._listing():
            try:
                status = os.stat(path)
                inode = inodes[path] = status.st_dev, status.st_ino
                if inode in known:
                    known[inode].active_at = now
                elif stat.S_ISREG(status.st_mode):
                    file = OpenFile(path, now)
                    if file.inode in known:  # It was renamed just now.
                        file.close()
                    else:
                        known[file.inode] = self._waiting[file.inode] = file
                if inode in known and (is_named or not known[inode].inputs):
                    known[inode].inputs.add(pattern)
            except FileNotFoundError:
                continue
            except OSError as error:
                if is_named or self._has_started:
                    self._report_unreadable(path, error)
                self._unreadable.add(path)
        return inodes

    def _report_unreadable(self, path: str, error: OSError) -> None:
        message = f"cannot read {printable(path)}: {error.strerror}"
        if not self._has_started:
            raise MRError(message)
        if path not in self._unreadable:
            self._warn(message)

    def _settle(self, log: FileLog, now: float) -> None:
        """Move a log whose file is gone to a copy, or else end it once no more can come."""
        is_gone = log.is_truncated or log.file.is_deleted
        patience = LINGER_SECONDS if is_gone else _FORGET_SECONDS
        is_over = now - log.file.active_at > patience
        if not (is_gone or is_over):
            return
        copies = [file for file in self._waiting.values() if _is_copy(file, log)]
        if not (is_over or log.is_truncated):
            # A deleted file may get a late write that its compressed copy lacks.
            copies = [file for file in copies if file.path == log.name]
        others = [other for other in self._file_logs() if not other.is_truncated]
        best = max(copies, key=lambda file: _likeness(file, log, others), default=None)
        # A shorter copy has nothing to add, and may be that of another log, still being written.
        if best and (is_over or best.head.startswith(log.head)):
            log.move_to(self._waiting.pop(best.inode))
        elif is_over:
            log.has_ended = True

    def _adopt_waiting(self, now: float) -> None:
        """Start a log for each file that has content of its own."""
        new: list[FileLog] = []
        logs = self._file_logs()
        for file in sorted(self._waiting.values(), key=_originals_first):
            if file.head and not any(_is_copy(file, log) for log in (*logs, *new)):
                new.append(FileLog(self._waiting.pop(file.inode), 0))
            elif now - file.active_at > (
                2 * LINGER_SECONDS if file.is_deleted else _FORGET_SECONDS
            ):
                self._waiting.pop(file.inode).close()
        for log in sorted(new, key=lambda log: log.modified or 0):
            log.rank = next(self._ranks)
            self.logs.append(log)


def _is_copy(file: OpenFile, log: FileLog) -> bool:
    """Return whether a file holds the same log, or the start of it."""
    return bool(file.head) and _starts_as_a_copy(file, log) and log.goes_on_like(file)


def _starts_as_a_copy(file: OpenFile, log: FileLog) -> bool:
    """Return whether a file's name and first bytes are those that a copy of the log would have."""
    if log.is_truncated:
        could_be = file.is_packed or _is_rotated_name(file.path, log.name)
        return could_be and (log.head.startswith(file.head) or file.head.startswith(log.head))
    if not log.head.startswith(file.head):
        return False
    if file.is_packed:
        return True
    if log.is_rotated:
        return False  # Only compression copies it now. Another log has the same first lines.
    if file.path == log.name:
        # A program such as rsync replaces a file by a longer one.
        return log.file.is_deleted and len(log.head) == FINGERPRINT_SIZE
    return _is_rotated_name(file.path, log.name)


def _likeness(copy: OpenFile, log: FileLog, others: Sequence[FileLog]) -> tuple[int, ...]:
    """Return a key by which to choose among copies, for logs that start with the same lines."""
    # A file is truncated after a plain copy was made, and deleted after a compressed one was.
    is_usual = copy.is_packed != log.is_truncated
    is_free = is_usual or not any(_is_copy(copy, other) for other in others if other is not log)
    gap = abs(len(copy.head) - len(log.head))
    # Of several rotations between two polls, the first was this log's.
    return is_free, log.is_covered_by(copy), is_usual, -gap, -copy.status.st_mtime_ns


def _is_rotated_name(path: str, original: str) -> bool:
    """Return whether a name could be a copy's: `app.log.1` or `app-old.log` for `app.log`."""
    name = os.path.basename(path)
    live = _ROTATED_SUFFIX.sub("", os.path.basename(original))
    stem = re.escape(live.partition(".")[0])
    return len(name) > len(live) and re.match(f"{stem}[._-]", name) is not None


def _originals_first(file: OpenFile) -> tuple[int, str]:
    """Return a sort key. A copy's name is longer than that of its original."""
    return len(os.path.basename(file.path)), file.path


def _is_pipe(path: str) -> bool:
    return path == "-" or (
        os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    )


def _files_matching(pattern: str) -> Iterator[str]:
    """Yield the files at or below a path or a glob, without the hidden ones."""
    matches = [pattern]
    if not os.path.lexists(pattern):
        found = sorted(glob.glob(pattern, recursive=True))
        matches = [path for path in found if not is_hidden_match(path, pattern)]
    for match in matches:
        if not os.path.isdir(match):
            if os.path.basename(match).startswith("part-"):
                _refuse_dataset(os.path.dirname(match))
            yield match
        for directory, folders, names in os.walk(match):
            _refuse_dataset(directory)
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            yield from (os.path.join(directory, n) for n in sorted(names) if not is_hidden(n))


def _refuse_dataset(directory: str) -> None:
    if os.path.exists(os.path.join(directory, SCHEMA)):
        raise UsageError(
            f"--follow reads files that grow, but {printable(directory or '.')} is a dataset, whose"
            " parts are replaced; follow the logs that it was made from"
        )


def _allow_many_open_files() -> None:
    """Raise this process's limit as far as it may, since every followed file is held open."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
