"""Confine a function and everything it starts to Linux namespaces of their own.

The network namespace is needed because Hadoop binds some unauthenticated ports on every
interface, whatever its configuration says. It also lets several clusters use the default ports
at once. The PID namespace is the shutdown: when its first process ends, the kernel kills the rest.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

# os.unshare and its flags need Python 3.12.
CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWUSER = 0x00020000, 0x04000000, 0x10000000
CLONE_NEWPID, CLONE_NEWNET = 0x20000000, 0x40000000
MS_NOSUID_NODEV_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE = 0xE, 0x1000, 0x4000, 0x40000
PR_SET_PDEATHSIG = 1
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
# Ctrl-C reaches the command too, which may have a report to print.
INTERRUPT_GRACE_SECONDS = 3


def isolate(function: Callable[[], int], as_root: bool = False) -> int:
    """Return the function's exit status, once every process that it started is gone.

    With `as_root`, the user is root within the namespaces, so that commands can make more of them.
    """
    try:
        _unshare(as_root)
    except OSError as error:
        sys.exit(f"test cluster: {error}; run as root or allow unprivileged user namespaces")
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    init = os.fork()
    if init == 0:
        _be_init(function)
    return _supervise(init)


def reap_until(pid: int) -> int:
    """Return the process's status as a shell would, collecting orphans in the meantime."""
    while True:
        ended, status = os.wait()
        if ended == pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def hide(directory: str | Path) -> None:
    """Mount an empty file system over a directory."""
    _libc("mount", b"none", os.fsencode(directory), b"tmpfs", ctypes.c_ulong(0), None)


def bind(origin: str | Path, place: str | Path) -> None:
    """Make a file or directory appear in another place too."""
    flags = ctypes.c_ulong(MS_BIND | MS_REC)
    _libc("mount", os.fsencode(origin), os.fsencode(place), None, flags, None)


def _libc(name: str, *args: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*args) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")


def _unshare(as_root: bool) -> None:
    uid, gid = os.geteuid(), os.getegid()
    if uid != 0:
        # If the ids stay the same, the command runs without privileges, as the same user.
        _libc("unshare", CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{0 if as_root else uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{0 if as_root else gid} {gid} 1")
    _libc("unshare", CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWPID)
    # Hadoop advertises the host name, and this one resolves to loopback everywhere.
    socket.sethostname("localhost")
    with socket.socket() as sock:
        fcntl.ioctl(sock, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _be_init(function: Callable[[], int]) -> NoReturn:
    status = 1
    try:
        _libc("prctl", PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)  # for process 1, this means ignore
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        # The NodeManager looks its containers up in /proc, so that must show the new ids.
        _libc("unshare", CLONE_NEWNS)
        _libc("mount", None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None)
        _libc("mount", b"proc", b"/proc", b"proc", ctypes.c_ulong(MS_NOSUID_NODEV_NOEXEC), None)
        status = function()
    except SystemExit as error:
        print(error, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)  # the parent's clean-up must not run here as well


def _supervise(init: int) -> int:
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        if received == [signal.SIGINT]:
            signal.alarm(INTERRUPT_GRACE_SECONDS)
        else:
            with suppress(ProcessLookupError):
                os.kill(init, signal.SIGKILL)

    for number in (*STOP_SIGNALS, signal.SIGALRM):
        signal.signal(number, stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    status = reap_until(init)
    signal.alarm(0)
    return 128 + received[0] if received else status
