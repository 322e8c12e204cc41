"""`mrjob.util`: the helpers that jobs import."""

import ast
import logging
import os
import shlex
import shutil
import sys
from collections.abc import Hashable, Iterable, Iterator
from typing import IO, Any

NullHandler = logging.NullHandler
shlex_split = shlex.split


def cmd_line(args: Iterable[object]) -> str:
    """Join arguments into a command line for a shell."""
    return shlex.join(map(str, args))


def bash_wrap(command: str) -> str:
    """Return a command that runs `command` in bash, so that it may have pipes."""
    return cmd_line(["bash", "-c", command])


def expand_path(path: str | None) -> str | None:
    """Replace `~` and environment variables."""
    return None if path is None else os.path.expanduser(os.path.expandvars(path))


def file_ext(filename: str) -> str:
    """Return all of a name's extension, such as `.tar.gz`."""
    _, dot, extension = filename.lstrip(".").partition(".")
    return dot + extension


def log_to_null(name: str | None = None) -> None:
    logging.getLogger(name).addHandler(logging.NullHandler())


def log_to_stream(
    name: str | None = None,
    stream: IO[str] | None = None,
    format: str | None = None,
    level: int | None = None,
    debug: bool = False,
) -> None:
    """Send a logger's messages to a stream, which is stderr by default."""
    handler = logging.StreamHandler(stream or sys.stderr)
    handler.setFormatter(logging.Formatter(format or "%(message)s"))
    logger = logging.getLogger(name)
    logger.setLevel(level or (logging.DEBUG if debug else logging.INFO))
    logger.addHandler(handler)


def random_identifier() -> str:
    return os.urandom(8).hex()


def safeeval(expr: str | bytes) -> Any:
    """Return the value of a Python literal."""
    return ast.literal_eval(expr if isinstance(expr, str) else expr.decode())


def to_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut chunks of bytes into lines, which keep their LF."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield line + b"\n"
    if rest:
        yield rest


def unarchive(archive_path: str, dest: str) -> None:
    shutil.unpack_archive(archive_path, dest)


def unique(items: Iterable[Hashable]) -> Iterator[Hashable]:
    """Yield each item once, in order."""
    return iter(dict.fromkeys(items))


def which(cmd: str, path: str | None = None) -> str | None:
    return shutil.which(cmd, path=path)
