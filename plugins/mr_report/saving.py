"""Write a report whole or not at all, and never over what it reads."""

import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from mrcore import MRError, UsageError


def check_target(name: str, inputs: Sequence[str]) -> None:
    """Refuse before the work what would fail, or do harm, after it."""
    target = Path(os.path.realpath(name))
    if Path(name).suffix.lower() not in (".html", ".htm", ".json"):
        raise UsageError(f"-o {name}: the file's name must end in .html or .json")
    if os.path.exists(target) and not target.is_file():
        raise UsageError(f"-o {name}: that exists and is not a file")
    if not os.path.isdir(target.parent) or not os.access(target.parent, os.W_OK):
        raise UsageError(f"-o {name}: {target.parent} is not a directory that you can write to")
    for given in inputs:
        if _holds(given, target):
            raise UsageError(
                f"-o {name} is or lies in the input {given}; write the report somewhere else"
            )


def _holds(given: str, target: Path) -> bool:
    """Return whether an input is the target, or a directory that holds it."""
    paths = [given] if given == "-" or os.path.exists(given) else glob.glob(given, recursive=True)
    if any(Path(os.path.realpath(path)) in target.parents for path in paths):
        return True
    for file in (file for path in paths for file in _files(path)):
        with suppress(OSError):
            if os.path.samestat(os.stat(file), target.stat()):
                return True
    return False


def _files(path: str) -> Iterator[str | int]:
    """Yield a path or stdin's descriptor, and the files below it, which may be links to others."""
    yield 0 if path == "-" else path
    for directory, _, names in os.walk(path):
        yield from (os.path.join(directory, name) for name in names)


def save(name: str, text: str) -> None:
    """Replace a file all at once, and keep its mode and group."""
    target = Path(os.path.realpath(name))
    draft = target.with_name(f".mr-report-{os.urandom(8).hex()}")
    try:
        with open(draft, "x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
                with suppress(PermissionError):
                    os.chown(draft, -1, target.stat().st_gid)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise MRError(f"cannot write {name}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)
