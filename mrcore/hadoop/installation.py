"""Find Hadoop's commands and its streaming jar, and run the commands. No shell is involved."""

import glob
import locale
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from mrcore.errors import MRError
from mrcore.model import wire

_HOME_VARIABLES = ("HADOOP_HOME", "HADOOP_PREFIX", "HADOOP_INSTALL", "HADOOP_MAPRED_HOME")
_USUAL_HOMES = (
    "/usr/lib/hadoop",  # EMR, Dataproc
    "/opt/cloudera/parcels/CDH/lib/hadoop",
    "/usr/hdp/current/hadoop-client",
    "/usr/local/hadoop",
    "/opt/hadoop",
)
# From a home: Apache's layout, the vendors' layouts, then Homebrew's and the oldest.
_JAR_PLACES = (
    "share/hadoop/tools/lib",
    "",
    "../hadoop-mapreduce",
    "../hadoop-mapreduce-client",
    "lib/hadoop-mapreduce",
    "libexec/share/hadoop/tools/lib",
    "contrib/streaming",
)


def _homes() -> list[str]:
    return [*filter(None, map(os.environ.get, _HOME_VARIABLES)), *_USUAL_HOMES]


def find_command(name: str) -> str | None:
    """Return the path of one of Hadoop's commands, from PATH or from the usual homes."""
    search = [os.environ.get("PATH", ""), *(os.path.join(home, "bin") for home in _homes())]
    found = shutil.which(name, path=os.pathsep.join(search))
    return found and os.path.abspath(found)


def find_streaming_jar(given: str | os.PathLike[str] | None) -> str | None:
    """Return the path of the jar that was given, or else of the first in the usual places."""
    if given is not None:
        if not os.path.isfile(given):
            raise MRError(f"there is no streaming jar {os.fspath(given)}")
        return os.path.abspath(given)
    for directory in _jar_directories():
        for jar in sorted(glob.glob(os.path.join(glob.escape(directory), "hadoop*streaming*.jar"))):
            if not re.search(r"-(sources|tests|javadoc)\.jar$", jar):
                return os.path.abspath(jar)
    return None


def _jar_directories() -> Iterator[str]:
    homes = _homes()
    if hadoop := find_command("hadoop"):
        # The jar should be that of the command that will run it.
        homes.insert(0, os.path.dirname(os.path.dirname(os.path.realpath(hadoop))))
    if streaming_home := os.environ.get("HADOOP_STREAMING_HOME"):
        homes.insert(0, streaming_home)
    return (os.path.join(home, place) for home in homes for place in _JAR_PLACES)


NO_HADOOP = "there is no `hadoop` command on PATH or under HADOOP_HOME. See `mr doctor`."
NO_JAR = (
    "there is no hadoop-streaming jar in the usual places. Name it with --streaming-jar, or set"
    " HADOOP_STREAMING_HOME to its directory."
)


def as_arguments(properties: Mapping[str, object]) -> list[str]:
    """Return the `-D` arguments that set these properties."""
    arguments = []
    for name, value in properties.items():
        text = str(value).lower() if isinstance(value, bool) else value
        arguments += ["-D", f"{name}={text}"]
    return arguments


def environment() -> dict[str, str]:
    """Return the variables to run Hadoop's commands with."""
    # Progress, ids and counters are read from the client's log.
    variables = {**os.environ, "HADOOP_ROOT_LOGGER": "INFO,console"}
    if locale.nl_langinfo(locale.CODESET) != "UTF-8":
        variables["LC_ALL"] = "C.UTF-8"  # Or Java garbles paths that are not ASCII.
    return variables


def call(arguments: Sequence[str], stdin: bytes = b"") -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(arguments, input=stdin, capture_output=True, env=environment())


def error_lines(stderr: bytes) -> list[str]:
    """Return a command's stderr without its routine log and Java's stack frames."""
    noise = re.compile(r"\b(INFO|WARN|WARNING|DEBUG|SLF4J)\b:?\s|^\s+(at |\.\.\. \d+ more)|^\s*$")
    return [line for line in wire.split_lines(stderr) if not noise.search(line)]


def version(hadoop: str) -> str:
    done = call([hadoop, "version"])
    if done.returncode:
        return f"it fails: {' '.join(error_lines(done.stderr)[:2])}"
    return wire.decode(done.stdout).partition("\n")[0]
