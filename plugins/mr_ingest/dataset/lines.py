"""Edit files of stored lines: records as TSV, and the rejects in `_rejected`."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from mrcore.seams import part_name
from mrcore.storage.uploads import without_tag

# New lines join a last part that is smaller than this, or cron would make thousands of parts.
SMALL_PART = 8 << 20
REJECTED = "_rejected"


def part_number(name: str) -> int:
    """Return the number in a part's name, or -1 for a file that is no part."""
    stem = os.path.basename(without_tag(name)).partition(".")[0]
    return int(stem[5:]) if stem.startswith("part-") and stem[5:].isdecimal() else -1


def lines_in(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the whole lines of some blocks, without their newlines."""
    for block in blocks:
        yield from block.split(b"\n")[:-1]


def blocks_of(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while lines := file.readlines(1 << 20):
            yield b"".join(lines)


def remove_last(path: str, unwanted: Counter[bytes], key: Callable[[bytes], bytes]) -> bool:
    """Remove the last lines with these keys from a file and from `unwanted`; True if any.

    The file is replaced and not changed, since it may have another link.
    """
    with open(path, "rb") as file:
        keys = (key(line[:-1]) for line in file)
        ahead = Counter(found for found in keys if found in unwanted)
        if not ahead:
            return False
        file.seek(0)
        os.unlink(path)
        with open(path, "wb") as kept:
            for line in file:
                found = key(line[:-1])
                if found in ahead:
                    ahead[found] -= 1
                    if ahead[found] < unwanted[found]:
                        unwanted -= Counter([found])
                        continue
                kept.write(line)
    return True


def add_rejects(directory: str, added: str) -> None:
    """Move the file `added` into a directory of rejects, joining it to a small last file."""
    number = 0
    files = _files(directory)
    if files:
        last = files[-1]
        number = part_number(last) + 1
        if last.endswith(part_name(number - 1)) and os.path.getsize(last) < SMALL_PART:
            joined = shutil.copy(last, f"{added}.joined")
            with open(joined, "ab") as old, open(added, "rb") as new:
                shutil.copyfileobj(new, old)
            os.replace(joined, added)
            number -= 1
    os.makedirs(directory, exist_ok=True)
    os.replace(added, os.path.join(directory, part_name(number)))


def remove_rejects(directory: str, rejects: Iterable[bytes]) -> None:
    """Remove rejects, given as a task writes them, from a directory of rejects."""
    unwanted = Counter(map(_without_file, rejects))
    if not unwanted:
        return
    for path in reversed(_files(directory)):
        if remove_last(path, unwanted, _without_file) and not os.path.getsize(path):
            os.unlink(path)
    if os.path.isdir(directory) and not os.listdir(directory):
        os.rmdir(directory)


def _without_file(reject: bytes) -> bytes:
    """Return a reject less its file's name, which may have changed, and its split's offset."""
    return reject.split(b"\t", 2)[-1].removeprefix(b"0+")


def _files(directory: str) -> list[str]:
    names = os.listdir(directory) if os.path.isdir(directory) else []
    parts = sorted((name for name in names if part_number(name) >= 0), key=part_number)
    return [os.path.join(directory, name) for name in parts]
