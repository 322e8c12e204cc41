"""Poll a follower until its input ends or a signal comes."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from types import FrameType

from mr_explore.follow.follower import Follower, Parsed
from mrcore.cli.commanding import reporter

_POLL_SECONDS = 0.2
# With thousands of files a poll takes a while, and they are polled less often.
_SLOWEST_POLL_SECONDS = 0.7
_IDLE_PER_POLL = 50
# A pipe holds twice this, so its writer would have to wait for us.
_BUSY_BYTES = 32 << 10
_POLLS_AFTER_SIGNAL = 8
# `timeout` sends its signal twice: to the process, and to its group.
_SAME_SIGNAL_SECONDS = 0.5


class Consumer:
    """What is done with the records of a follower."""

    # Whether it wants no more.
    is_done = False

    def take(self, new: list[Parsed], now: float) -> None:
        """Deal with what one poll gave, which may be nothing."""
        raise NotImplementedError


def run(follower: Follower, consumer: Consumer) -> bool:
    """Give the consumer each poll's records, and return whether a signal ended that."""

    def poll(is_last: bool = False) -> None:
        now = time.monotonic()
        consumer.take(follower.poll(now, is_last), now)
        follower.check(now, is_last)

    with contextlib.closing(follower.watcher), _catching_signals() as signals:
        while not (signals or consumer.is_done or follower.watcher.has_ended):
            started = time.process_time()
            poll()
            cost = 0 if follower.bytes_read else time.process_time() - started
            if follower.bytes_read < _BUSY_BYTES and not follower.watcher.has_ended:
                time.sleep(min(max(_POLL_SECONDS, cost * _IDLE_PER_POLL), _SLOWEST_POLL_SECONDS))

        for _ in range(_POLLS_AFTER_SIGNAL):
            if not consumer.is_done:
                poll()
            if not follower.is_behind:
                break
        if not consumer.is_done:
            poll(is_last=True)
            if follower.is_behind:
                reporter().warn("stopped before all of the input was read")
        return bool(signals)


@contextlib.contextmanager
def _catching_signals() -> Iterator[list[float]]:
    """Give a list that gets the time of Ctrl-C or SIGTERM. A later one interrupts the program."""
    caught: list[float] = []

    def catch(number: int, frame: FrameType | None) -> None:
        caught.append(time.monotonic())
        if caught[-1] - caught[0] > _SAME_SIGNAL_SECONDS:
            raise KeyboardInterrupt

    with handling(signal.SIGINT, catch), handling(signal.SIGTERM, catch):
        yield caught


@contextlib.contextmanager
def handling(number: int, handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Handle a signal for a while, if this thread can."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)
