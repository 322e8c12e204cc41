"""Run a program as Hadoop Streaming would. Only its stdout is a pipe, so nothing can deadlock."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import IO

from mrcore import MRError, decode, printable

_LONGEST_LINE = 16 << 20
_LINES_SHOWN = 20
_COUNTER = re.compile("reporter:counter:([^,]*),(.*), *([+-]?[0-9]{1,30}) *")
# Hadoop 1's names, which many scripts still read.
_OLD_NAMES = {
    "mapreduce.job.id": "mapred.job.id",
    "mapreduce.job.reduces": "mapred.reduce.tasks",
    "mapreduce.job.working.dir": "mapred.working.dir",
    "mapreduce.map.input.file": "map.input.file",
    "mapreduce.task.attempt.id": "mapred.task.id",
    "mapreduce.task.id": "mapred.tip.id",
    "mapreduce.task.ismap": "mapred.task.is.map",
    "mapreduce.task.partition": "mapred.task.partition",
}


def environment(config: Mapping[str, str]) -> dict[str, str]:
    """Return this process's variables and the task's properties, named as Streaming names them."""
    properties = {old: config[name] for name, old in _OLD_NAMES.items() if name in config}
    properties.update(config)
    variables = dict(os.environ)
    for name, value in properties.items():
        variables[re.sub("[^A-Za-z0-9]", "_", name)] = value
    return variables


def output_of(
    argv: list[str],
    input: IO[bytes],
    variables: Mapping[str, str],
    side_files: Mapping[str, str],
    increment: Callable[[str, int], None],
) -> Iterator[str]:
    """Run the program on `input`, and yield the lines that it writes."""
    with tempfile.TemporaryFile() as errors, tempfile.TemporaryDirectory() as directory:
        program = _link_side_files(directory, side_files, argv[0])
        try:
            process = subprocess.Popen(
                [program, *argv[1:]],
                stdin=input,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=variables,
                cwd=directory if side_files else None,
            )
        except OSError as error:
            raise MRError(
                f"cannot run {argv[0]}: {error.strerror}. A script needs a #! line, and a place in"
                " the job's `files` or --file."
            ) from None
        with process:
            try:
                assert process.stdout
                for line in iter(partial(process.stdout.readline, _LONGEST_LINE + 1), b""):
                    if len(line) > _LONGEST_LINE:
                        raise MRError(f"{argv[0]} wrote a line of over {_LONGEST_LINE >> 20} MB")
                    yield _text(line)
                status = process.wait()
            finally:
                process.kill()
        messages = _messages(errors, increment)
        if status:
            how = f"exit status {status}" if status > 0 else signal.strsignal(-status)
            last = "".join(f"\n  {message}" for message in deque(messages, _LINES_SHOWN))
            said = f"Its stderr ends:{last}" if last else "It wrote nothing to stderr."
            raise MRError(f"{printable(' '.join(argv), 200)} failed ({how}). {said}")
        for message in messages:
            print(message, file=sys.stderr)


def _link_side_files(directory: str, side_files: Mapping[str, str], program: str) -> str:
    """Put the side files where the program will look for them, and return its own path."""
    for name, path in side_files.items():
        place = os.path.normpath(os.path.join(directory, name))
        if place.startswith(directory + os.sep) and not os.path.lexists(place):
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.symlink(path, place)
    if not (script := side_files.get(program) or side_files.get(os.path.normpath(program))):
        return program
    # A copy, since a file loses its mode on the way to a node.
    place = os.path.join(directory, os.path.basename(program))
    if os.path.lexists(place):
        os.unlink(place)
    shutil.copyfile(script, place)
    os.chmod(place, 0o700)
    return place


def _messages(errors: IO[bytes], increment: Callable[[str, int], None]) -> Iterator[str]:
    """Yield the lines of stderr, and act on those that are meant for Hadoop's reporter."""
    errors.seek(0)
    for line in map(_text, iter(partial(errors.readline, _LONGEST_LINE), b"")):
        if counter := _COUNTER.fullmatch(line):
            increment(f"{counter[1]}.{counter[2]}", int(counter[3]))
        elif not line.startswith("reporter:status:"):
            yield printable(line, 2000)


def _text(line: bytes) -> str:
    return decode(line).removesuffix("\n").removesuffix("\r")
