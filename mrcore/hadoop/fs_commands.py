"""Run the commands of `hadoop fs`: in a JVM that stays, or else in a new JVM for each.

A JVM takes a second to start, and a small job needs a dozen commands. So the client compiles
`FsServer.java`, once, and sends them all to that. Without a Java compiler it starts `hadoop fs`.
"""

import contextlib
import hashlib
import os
import shutil
import struct
import subprocess
import tempfile
import weakref
import zipfile
from collections.abc import Generator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from mrcore.errors import MRError
from mrcore.hadoop import installation, starter
from mrcore.model import wire

# A running command. It yields its stdout, and returns its exit status and its stderr.
Running = Generator[bytes, None, tuple[int, bytes]]

_SOURCE = Path(__file__).with_name("FsServer.java")
_SHIPPED_JAR = _SOURCE.with_suffix(".jar")
_READY = b"FsServer is ready\n"
# A frame's kind and length.
_HEADER = struct.Struct(">BI")
_STATUS, _STDOUT = 0, 1


def fs_commands() -> "FsCommands | None":
    """Return what runs the commands on this machine, or None if it has no Hadoop."""
    if starter.USER_VARIABLE in os.environ:
        return _commands_of_container()
    hadoop = installation.find_command("hadoop")
    if not hadoop:
        return None
    jar = server_jar()
    server = [hadoop, "jar", jar, _SOURCE.stem] if jar else None
    return FsCommands([hadoop, "fs"], server, installation.environment())


@cache
def _commands_of_container() -> "FsCommands":
    """Return the commands of a task on YARN, whose node need not have the `hadoop` command."""
    java, variables = starter.task_java()
    server = None
    if _SHIPPED_JAR.exists():
        variables["CLASSPATH"] = f"{variables.get('CLASSPATH', '')}{os.pathsep}{_SHIPPED_JAR}"
        server = [*java, _SOURCE.stem]
    return FsCommands([*java, starter.FS_SHELL], server, variables, starter.job_configuration())


def files_to_ship() -> dict[str, bytes]:
    """Return what a bundle needs for its tasks to have a server too, by its path there."""
    jar = server_jar()
    return {f"lib/mrcore/hadoop/{_SHIPPED_JAR.name}": Path(jar).read_bytes()} if jar else {}


class FsCommands:
    """Sends each command to an idle `server`, or with none starts `program`, as `hadoop fs`."""

    def __init__(
        self,
        program: Sequence[str],
        server: Sequence[str] | None,
        environment: Mapping[str, str],
        options: Sequence[str] = (),
    ) -> None:
        self._program, self._server = program, server
        self._environment, self._options = environment, options
        self._idle: list[_Server] = []

    def start(self, arguments: Sequence[str], stdin: bytes = b"") -> Running:
        """Run a command. To close the generator stops it."""
        arguments = [*self._options, *arguments]
        server = self._take_server()
        if server is None:
            return (yield from self._run_alone(arguments, stdin))
        try:
            outcome = yield from server.run(arguments, stdin)
        except BaseException:
            server.stop()
            raise
        self._idle.append(server)
        return outcome

    def _take_server(self) -> "_Server | None":
        with contextlib.suppress(IndexError):  # Threads share the list.
            server = self._idle.pop()
            if server.is_running():
                return server
        if self._server:
            server = _Server(self._server, self._environment)
            if server.wait_until_ready():
                return server
        self._server = None  # If Hadoop itself is at fault, `hadoop fs` will say so.
        return None

    def _run_alone(self, arguments: Sequence[str], stdin: bytes) -> Running:
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as log:
            source.write(stdin)
            source.seek(0)
            with subprocess.Popen(
                [*self._program, *arguments],
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=log,
                env=self._environment,
            ) as process:
                assert process.stdout is not None
                try:
                    yield from iter(partial(process.stdout.read, wire.BLOCK_SIZE), b"")
                except BaseException:
                    process.kill()
                    raise
            log.seek(0)
            return process.returncode, log.read()


class _Server:
    """A process of `FsServer`. It exits when its stdin ends, and so never outlives this one."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            # Out of Ctrl-C's reach, since it is needed to clean up.
            start_new_session=True,
        )
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.stop = weakref.finalize(self, _stop, self._process)

    def wait_until_ready(self) -> bool:
        """Skip whatever a site's scripts print, and tell whether the server has started."""
        return _READY in self._replies

    def is_running(self) -> bool:
        return self._process.poll() is None

    def run(self, arguments: Sequence[str], stdin: bytes) -> Running:
        strings = [stdin, *map(wire.encode, arguments)]
        with contextlib.suppress(BrokenPipeError):  # Then there is no reply either.
            self._requests.write(struct.pack(">I", len(strings)))
            self._requests.writelines(struct.pack(">I", len(each)) + each for each in strings)
            self._requests.flush()
        stderr = b""
        while True:
            kind, length = _HEADER.unpack(self._read(_HEADER.size))
            content = self._read(length)
            if kind == _STATUS:
                return content[0], stderr
            if kind == _STDOUT:
                yield content
            else:
                stderr += content

    def _read(self, size: int) -> bytes:
        data = self._replies.read(size)
        if len(data) < size:
            raise MRError(f"the JVM of `hadoop fs` exited with status {self._process.wait()}")
        return data


def _stop(process: "subprocess.Popen[bytes]") -> None:
    # Closing its pipes is not enough, since a forked worker may hold them too.
    with contextlib.suppress(BrokenPipeError), process:
        process.terminate()


@cache
def server_jar() -> str | None:
    """Return the jar of `FsServer` in the user's cache, or None if it cannot be built."""
    if _SHIPPED_JAR.exists():
        return str(_SHIPPED_JAR)
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    digest = hashlib.sha256(_SOURCE.read_bytes()).hexdigest()[:12]
    jar = Path(home, "mrtoolkit", f"fs-server-{digest}.jar").absolute()
    if not jar.exists():
        try:
            _compile(jar)
        except (OSError, subprocess.CalledProcessError):
            return None
    return str(jar)


def _compile(jar: Path) -> None:
    java_home = os.environ.get("JAVA_HOME", "/")
    javac = shutil.which(os.path.join(java_home, "bin", "javac")) or "javac"
    jar.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jar.parent) as classes:
        # Java 8 is the oldest that Hadoop 3 runs on.
        command = [javac, "-source", "8", "-target", "8", "-d", classes, str(_SOURCE)]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        built = Path(classes, jar.name)
        with zipfile.ZipFile(built, "w") as archive:
            for file in Path(classes).glob("*.class"):
                archive.write(file, file.name)
        built.replace(jar)
