"""Start a worker as a fork, which is far quicker, where no job could tell the difference."""

import os
import signal
import sys
from collections.abc import Collection, Sequence
from typing import Any

from mr_local.worker import serve

_STATELESS = {*sys.stdlib_module_names, "__main__", "attr", "attrs", "click", "mrcore", "pluggy"}


def foreign_modules(own_packages: Collection[str]) -> list[str] | None:
    """What a fork must import again. None unless this is `mr`, in one thread, and all of it can."""
    main = getattr(sys.modules["__main__"], "main", None)
    if sys.platform != "linux" or getattr(main, "__module__", "") != "mrcore.cli.app":
        return None
    known = _STATELESS.union(own_packages)
    names = [name for name in sys.modules if name.partition(".")[0] not in known]
    compiled = any(str(getattr(sys.modules[n], "__file__", "")).endswith(".so") for n in names)
    return None if compiled or len(os.listdir("/proc/self/task")) > 1 else names


class Fork:
    """Has what is needed here of `Popen`."""

    def __init__(self, foreign: list[str], ours: Sequence[int], *arguments: Any) -> None:
        self.status: int | None = None
        self.pid = os.fork()
        if self.pid:
            return
        try:
            os.setsid()
            for number in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(2, 1)
            list(map(os.close, ours))
            # The job's code runs again, as in a fresh process, so that no open file is shared.
            _kept = list(map(sys.modules.pop, foreign))
            serve(*arguments)
        finally:
            os._exit(1)

    def kill(self) -> None:
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)

    def wait(self) -> int:
        if self.status is None:
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status
