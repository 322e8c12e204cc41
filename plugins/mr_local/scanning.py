"""Read records for `mr show` and `open_dataset` in several processes, and give them in order."""

import contextlib
import os
from collections.abc import Callable, Generator, Sequence
from functools import partial

from mr_local.division import Division, divide, weight
from mr_local.pool import WorkerPool, usable_cpus
from mr_local.work import ConvertedTarget, ConvertWork, MapWork, Work
from mrcore.seams import Run, Split, Step, Tally, Tasks

# A task's output waits on disk for its turn, so tasks are kept short where files can be cut.
_SMALLEST_TASK = 4 << 20
_LARGEST_TASK = 32 << 20
_LARGEST_UNCUT_TASK = 1 << 30
_CHUNK_SIZE = 1 << 20


def scan(
    run: Run, tasks: Tasks, step: Step, splits: Sequence[Split], convert: Callable[[bytes], bytes]
) -> Generator[bytes | Tally, None, None] | None:
    """Return the converted output and the tallies of map tasks, or None if one task would do."""
    workers = run.settings.workers or usable_cpus()
    if workers == 1 or any(split.is_pipe for split in splits):
        return None
    shares = divide(splits, step, Division(workers, _SMALLEST_TASK, _LARGEST_TASK))
    sizes = [sum(weight(split, split.is_packed()) for split in share) for share in shares]
    if len(shares) < 2 or max(sizes) > _LARGEST_UNCUT_TASK:
        return None
    tasks = tasks._replace(memory=run.settings.memory_bytes // workers)

    def work_for(number: int, output: ConvertedTarget) -> Work:
        return MapWork(1, number, output.path, output, shares[number], None)

    return _in_order(run, tasks, workers, len(shares), work_for, convert)


def convert_file(
    run: Run, tasks: Tasks, path: str, convert: Callable[[bytes], bytes]
) -> Generator[bytes | Tally, None, None] | None:
    """Do as `scan` for the lines of a temporary file, which need no mapping."""
    workers, size = run.settings.workers or usable_cpus(), os.path.getsize(path)
    if workers == 1 or size < 2 * _SMALLEST_TASK:
        return None
    cuts = [0]
    with open(path, "rb") as file:
        while cuts[-1] < size:
            file.seek(cuts[-1] + _SMALLEST_TASK)
            file.readline()
            cuts.append(min(file.tell(), size))

    def work_for(number: int, output: ConvertedTarget) -> Work:
        return ConvertWork(output, path, cuts[number], cuts[number + 1] - cuts[number])

    return _in_order(run, tasks, workers, len(cuts) - 1, work_for, convert)


def _in_order(
    run: Run,
    tasks: Tasks,
    workers: int,
    count: int,
    work_for: Callable[[int, ConvertedTarget], Work],
    convert: Callable[[bytes], bytes],
) -> Generator[bytes | Tally, None, None]:
    """Run so many tasks, and pass on the earliest one's output as it is written."""
    with run.transaction() as transaction:
        paths = [os.path.join(transaction.scratch, f"map{n}") for n in range(count)]
        works = [work_for(n, ConvertedTarget(path, convert)) for n, path in enumerate(paths)]
        pool = WorkerPool(tasks, workers, transaction.scratch, run.registry.own_packages)
        with contextlib.closing(pool):
            advance = run.reporter.meter("read", sum(work.size for work in works))
            outcomes = pool.watch(works, advance)
            for path in paths:
                # Opened so, it is made if the task has yet to start.
                with open(path, "a+b", buffering=0) as output:
                    output.seek(0)
                    outcome = None
                    while outcome is None:
                        outcome = next(outcomes)
                        yield from iter(partial(output.read, _CHUNK_SIZE), b"")
                os.unlink(path)
                yield outcome.tally
