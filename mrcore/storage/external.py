"""Input that other tools wrote as tables: files, such as Parquet's, that carry their own schema."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, ClassVar

from mrcore.storage import signatures
from mrcore.storage.splits import Split
from mrcore.streaming.reading import PartFormat


class ExternalFormat(PartFormat):
    """A part format that reads files which no manifest lists. Write `describe` and `read`."""

    # The first bytes of each of its files. Since text may start so too, a file is claimed only if
    # it has a NUL in its first eight bytes, or would otherwise be refused as binary.
    magic: ClassVar[bytes]

    def describe(self, splits: Sequence[Split]) -> list[Split]:
        """Return the splits of one table's files, in order, each with a `manifest` and a `part`.

        The manifest names the columns and this format. From then on they are read as a dataset.
        """
        raise NotImplementedError


def describe_external(
    splits: list[Split], part_formats: Callable[[], Iterable[Any]], unwanted: Collection[Split] = ()
) -> list[Split]:
    """Return the splits of one input, with a manifest for each file that a format claims.

    `part_formats` gives the installed classes, and is called only for input that is not text.
    One of the `unwanted` splits is opened only if no other is like it.
    """
    claimed: dict[type[ExternalFormat], list[Split]] = {}
    for group in _alike(splits):
        sample = next((split for split in group if split not in unwanted), group[0])
        kind = _format_of(sample, part_formats)
        if kind:
            claimed.setdefault(kind, []).extend(group)
    described = {
        split.file.path: split for kind, own in claimed.items() for split in kind().describe(own)
    }
    return [described.get(split.file.path, split) for split in splits]


def _alike(splits: Sequence[Split]) -> Iterable[list[Split]]:
    """Group the files of no dataset so that one of each group stands for all of it.

    Every local file is looked at. Elsewhere that costs a request, so files go by their suffix. One
    that is then wrongly taken for text is still refused when it is read.
    """
    groups: dict[str, list[Split]] = {}
    for split in splits:
        if split.manifest is None and split.size and not split.is_pipe:
            key = split.file.path
            if split.store.name != "file":
                key = re.sub(r".*\d.*", "0", posixpath.splitext(key)[1])
            groups.setdefault(key, []).append(split)
    return groups.values()


def _format_of(
    split: Split, part_formats: Callable[[], Iterable[Any]]
) -> type[ExternalFormat] | None:
    def external() -> list[type[ExternalFormat]]:
        return [kind for kind in part_formats() if issubclass(kind, ExternalFormat)]

    if not split.store.seekable:
        # To open a file there takes seconds, which input of text should not have to wait for.
        return next((k for k in external() if k.suffix and split.label.endswith(k.suffix)), None)
    with split.open() as stream:
        start = stream.read(signatures.SAMPLE_LENGTH)
    is_binary = b"\0" in start[:8] or signatures.describe_binary(start)
    if signatures.compression_of(start) or not is_binary:
        return None
    return next((kind for kind in external() if start.startswith(kind.magic)), None)
