"""Start `mr`, and the workers of jobs that run inside pytest, as forks of a waiting process.

That process has done their imports, which are most of a small test's time. Each fork still has
its own pipes, working directory, environment and exit status, and inherits nothing from pytest.
This file is both the client and the server's script.
"""

import atexit
import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from importlib import import_module

# Python reads these only as it starts.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_ENVIRONMENT = dict(os.environ)
# What a server imports. None may import a compiled library or start a thread, since `mr` would
# then start its own workers in another way.
_WORKER_MODULES = """
    mr_explore.question mr_fields.clients mr_fields.requests mr_fields.times mr_importers
    mr_local.worker mr_parts.writer mr_predefined
"""
_COMMAND_MODULES = """
    difflib mr_explore.answer mr_explore.exporters.table mr_ingest.importing mr_local.engine
    mr_parts.hive mr_parts.parquet mr_parts.pruning mr_parts.writer mrcore.cli.run_command
    mrcore.registry.specs mrcore.run.dataset mrcore.run.detection mrcore.run.driver
"""
_requesting = threading.Lock()


def can_fork(environment=None):
    """Tell whether a fork would behave as a new interpreter does in this environment."""
    environment = environment or os.environ
    return (
        sys.platform == "linux"
        and _start_variables(environment) == _start_variables(_ENVIRONMENT)
        # What is shipped to a cluster depends on what has been imported.
        and not any(name.startswith("MR_TEST_") for name in environment)
    )


def _start_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


class Fork:
    """A process that a server has started, with the `kill` and `wait` of `Popen`."""

    def __init__(self, kind, arguments, descriptors, cwd=None, env=None):
        self.status = None
        self._channel, theirs = socket.socketpair()
        with _requesting, theirs:
            socket.send_fds(_server(kind), [b"!"], [theirs.fileno(), *descriptors])
        _send(self._channel, (arguments, os.path.abspath(cwd or "."), dict(env or os.environ)))
        _send(self._channel, _umask())
        self.pid = _receive(self._channel)

    def kill(self):
        if self.status is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def wait(self):
        if self.status is None:
            with self._channel:
                self.status = _receive(self._channel)
        return self.status


def _umask():
    """Read the umask without setting it, which other threads would notice."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1], 8) for line in status if line.startswith("Umask:"))


def run_mr(arguments, timeout, input, cwd=None, env=None):
    """Run `mr`, and return its exit status, stdout and stderr. All the streams are bytes."""
    (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (os.pipe() for _ in range(3))
    process = Fork("command", arguments, [stdin, stdout, stderr], cwd, env)
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    try:
        outputs = _communicate(input, to_stdin, (from_stdout, from_stderr), timeout)
    except BaseException:
        process.kill()
        process.wait()
        raise
    return process.wait(), *outputs


def start_worker(command, pass_fds, **options):
    """Stand in for the `Popen` with which `mr_local.pool` starts a worker."""
    if not can_fork():
        return subprocess.Popen(command, pass_fds=pass_fds, **options)
    _python, _flag, _code, _connection, _lifeline, *scratch_and_path = command
    with open(os.devnull) as nothing:
        return Fork("worker", scratch_and_path, [nothing.fileno(), 2, 2, *pass_fds])


def _communicate(data, sink, sources, timeout):
    """Write `data` to one pipe while reading the others, and return what those held."""
    outputs = {}

    def feed():
        with suppress(BrokenPipeError), open(sink, "wb") as pipe:
            pipe.write(data)

    def drain(source):
        with open(source, "rb") as pipe:
            outputs[source] = pipe.read()

    threads = [threading.Thread(target=drain, args=[source], daemon=True) for source in sources]
    threads.append(threading.Thread(target=feed, daemon=True))
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + timeout
    for thread in threads:
        thread.join(deadline - time.monotonic())
        assert not thread.is_alive(), f"mr did not end within {timeout} seconds"
    return [outputs[source] for source in sources]


@cache
def _server(kind):
    """Start a server, and return the socket to it. The server ends when that is closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        # Its streams are pipes, as a command's are, since Python sets up `sys.stdin` by its kind.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, __file__, kind, str(theirs.fileno())]
        process = subprocess.Popen(command, env=_ENVIRONMENT, pass_fds=[theirs.fileno()], **pipes)
    atexit.register(process.wait)
    atexit.register(ours.shutdown, socket.SHUT_RDWR)
    assert ours.recv(1), process.communicate()[1].decode()
    return ours


def _send(connection, message):
    data = pickle.dumps(message)
    connection.sendall(len(data).to_bytes(4, "big") + data)


def _receive(connection):
    size = int.from_bytes(connection.recv(4, socket.MSG_WAITALL), "big")
    return pickle.loads(connection.recv(size, socket.MSG_WAITALL))


def _import_all(modules):
    for name in modules.split():
        import_module(name)
    assert "pyarrow" not in sys.modules
    assert threading.active_count() == 1
    gc.freeze()


def _load_plugins():
    """Load the plugins, and detect one format, which compiles the patterns of all."""
    from mrcore.registry.loading import COMMAND, COMPONENTS, Registry

    registry = Registry(sys.exit)
    for kind in (*COMPONENTS, COMMAND, "field"):
        registry.entries(kind)
    importers = [entry.component for entry in registry.entries("importer")]
    line = '192.0.2.1 - - [03/Mar/2024:10:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "demo/1.0"'
    registry.find("auto", "importer").component().detect_formats([("log", [line])], importers)


def _serve(client):
    """Fork for each request. Return in the fork, with its descriptors beyond the usual three."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    client.sendall(b"!")
    while True:
        _, descriptors, _, _ = socket.recv_fds(client, 1, 6)
        if not descriptors:
            sys.exit()
        if os.fork() == 0:
            client.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return _start(socket.socket(fileno=descriptors[0]), descriptors[1:])
        for descriptor in descriptors:
            os.close(descriptor)


def _start(channel, descriptors):
    """Fork again, and return in that fork. This process reports how that one ends."""
    arguments, directory, environment = _receive(channel)
    os.umask(_receive(channel))
    pid = os.fork()
    if pid:
        try:
            for descriptor in descriptors:
                os.close(descriptor)
            _send(channel, pid)
            _send(channel, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)
    channel.close()
    for number, descriptor in enumerate(descriptors[:3]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    return descriptors[3:]


if __name__ == "__main__":
    # The directory of the tests, which a command must not see.
    del sys.path[0]
    requests = socket.socket(fileno=int(sys.argv[2]))
    if sys.argv[1] == "worker":
        from mr_local.worker import serve

        _import_all(_WORKER_MODULES)
        connection, lifeline = _serve(requests)
        os.setsid()
        sys.path[:] = sys.argv[2:]
        serve(connection, lifeline, sys.argv[1])
    else:
        # `mr` forks its workers only where the main module has the name `main`.
        from mrcore.cli import main

        _load_plugins()
        _import_all(_COMMAND_MODULES)
        _serve(requests)
        sys.path.insert(0, os.getcwd())
        main()
