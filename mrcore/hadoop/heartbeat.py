"""Tell Hadoop that a task is alive, for as long as it gets on."""

import _thread
import os
import signal
import sys
import threading
import time
from types import FrameType

from mrcore import errors

_OUR_CODE = (os.path.dirname(errors.__file__) + os.sep, errors.GENERATED_FILE)
# One that is ignored by default, and that a job has no use for.
_SIGNAL = signal.SIGWINCH


def start(timeout_seconds: float) -> None:
    """Hadoop sees only whole blocks move, and a slow mapper may take hours over one.

    So now and then, watch for the job's code to hand control back to ours, as it does after each
    record and in `increment`, and beat when it has. In between, records cost nothing extra.
    """

    def watch(frame: FrameType, event: str, argument: object) -> None:
        if (file := frame.f_code.co_filename) != __file__ and file.startswith(_OUR_CODE):
            sys.setprofile(None)
            os.write(2, b"\nreporter:status:working\n")

    def tick() -> None:
        while True:
            time.sleep(min(timeout_seconds / 5, 60) or 60)
            _thread.interrupt_main(_SIGNAL)  # Only a thread itself can set its profile function.

    signal.signal(_SIGNAL, lambda number, frame: sys.setprofile(watch))
    threading.Thread(target=tick, daemon=True).start()
