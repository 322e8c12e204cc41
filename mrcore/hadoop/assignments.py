"""Decide which input Hadoop feeds to map tasks as lines, and which the tasks open themselves.

Hadoop splits a large file of lines, and runs each task near its block. It cannot give a file's
bytes. So any other input goes into assignments: small files that each tell one task what to read.
"""

import base64
import hmac
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

from mrcore.errors import MRError
from mrcore.hadoop.shell import Shell
from mrcore.storage import signatures
from mrcore.storage.manifest import PACKED_SUFFIXES, is_hidden
from mrcore.storage.splits import Split
from mrcore.streaming.plan import Step

# The folder of each job's assignments, in the run's working directory.
ASSIGNMENTS = "_assignments"

# Small files share tasks if there are more than this, since a task takes seconds to start.
_FEW_FILES = 8
_SMALL_FILE = 32 << 20
# The bytes for one task, with compressed files counted at about the size that they unpack to.
_SMALLEST_SHARE, _LARGEST_SHARE = 4 << 20, 128 << 20
_COMPRESSION_RATIO = 10
# Opening a file takes about as long as mapping this many bytes.
_BYTES_WORTH_A_FILE = 256 << 10
_USUAL_TASKS = 16
_CODECS_OF_HADOOP_ALONE = (".snappy", ".lz4", ".deflate")


class Read(NamedTuple):
    """Map these files. The task's parts get the `number`, or else the task's own."""

    splits: list[Split]
    number: int | None


class Rewrite(NamedTuple):
    """Pass these parts through the pickled part writer again."""

    splits: list[Split]
    writer: bytes
    number: int


class Probe(NamedTuple):
    """Report which of these modules the node lacks."""

    modules: list[str]


Assignment = Read | Rewrite | Probe


def divide(step: Step, splits: Sequence[Split], shell: Shell) -> tuple[list[Split], list[Split]]:
    """Return the splits that Hadoop feeds as lines, and those that tasks open. None is empty."""
    splits = [split for split in splits if split.size]
    small = {split.file.path for split in splits if split.size < _SMALL_FILE}
    opened = {split.file.path for split in splits if not _is_read_as_lines(step, split)}
    if len(small) > _FEW_FILES:
        opened.update(path for path in small if not path.endswith(_CODECS_OF_HADOOP_ALONE))
    for split in splits:
        if split.file.path not in opened and not _hadoop_finds_the_lines(split, shell):
            opened.add(split.file.path)
    return (
        [split for split in splits if split.file.path not in opened],
        [split for split in splits if split.file.path in opened],
    )


def _is_read_as_lines(step: Step, split: Split) -> bool:
    """Tell whether any run of a file's lines is all that its reader needs."""
    layout = step.mappers[split.source].layout
    is_binary = layout.format and layout.format.is_binary
    # A subclass has its own way to read, as an import's has.
    return layout.splittable and not is_binary and type(split) is Split


def _hadoop_finds_the_lines(split: Split, shell: Shell) -> bool:
    """Tell whether Hadoop, which goes by a file's name alone, would give its lines."""
    name = split.file.path.rpartition("/")[2].lower()
    if is_hidden(name):
        return False
    if name.endswith(PACKED_SUFFIXES):
        # Of these it can split only bzip2.
        is_large = split.size >= _SMALL_FILE
        return is_large and name.endswith(".bz2") and not name.endswith(".tar.bz2")
    if split.manifest:
        return True
    start = shell.fs("-head", split.file.path)  # Unlike most commands, it takes no glob.
    return not (signatures.compression_of(start) or signatures.archive_of(start))


def grouped(splits: Sequence[Split], maps: int | None = None) -> list[list[Split]]:
    """Put whole files together, in order, to fill tasks. `maps` is a wish for their number."""
    weights = [
        max(split.size * (1 if _seems_plain(split) else _COMPRESSION_RATIO), _BYTES_WORTH_A_FILE)
        for split in splits
    ]
    share = sum(weights) // maps if maps else max(sum(weights) // _USUAL_TASKS, _SMALLEST_SHARE)
    share = min(share, _LARGEST_SHARE)
    groups: list[list[Split]] = []
    filled = 0
    for split, weight in zip(splits, weights, strict=True):
        if not groups or filled + weight > share:
            groups.append([])
            filled = 0
        groups[-1].append(split)
        filled += weight
    return groups


def _seems_plain(split: Split) -> bool:
    return split.is_plain if split.manifest else not split.file.path.endswith(PACKED_SUFFIXES)


def to_line(value: object, key: bytes) -> bytes:
    """Pickle a value as one signed line, so that no other user of HDFS can pass in a pickle."""
    data = base64.b64encode(pickle.dumps(value, protocol=4))
    return b"%s %s\n" % (_signature(data, key), data)


def from_line(line: bytes, key: bytes) -> Any:
    """Return the value in a line from `to_line`."""
    signature, _, data = line.strip().partition(b" ")
    if not hmac.compare_digest(signature, _signature(data, key)):
        raise MRError("a file in the run's working directory was changed or damaged; run again")
    return pickle.loads(base64.b64decode(data))


def _signature(data: bytes, key: bytes) -> bytes:
    return hmac.new(key, data, "sha256").hexdigest().encode()
