"""Time and peak memory on ten times the input."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import inputs
from answers import check_same, check_sorted_copy, lines, top_files
from commands import Command, Words, remove
from report import Cells, Table, mark, mebibytes, seconds
from speed_rows import SLOW_RUNS, SORT_LABEL, TOP_FILE_LABEL, sort_job, top_file_job

FACTOR = 10
MOST_TIME_GROWTH = 12
MOST_MEMORY_GROWTH = 1.25


def run(source: inputs.Source, data: inputs.Input, scratch: Path, runs: int) -> Table:
    runs = min(runs, SLOW_RUNS)
    large = inputs.prepare(source.times(FACTOR), scratch / "large")
    small_size, large_size = (mebibytes(each.log.stat().st_size) for each in (data, large))
    large.log.unlink()  # the sort needs the room
    table = Table(
        "Growth",
        [
            "Work",
            *(f"Time at {small_size}", f"at {large_size}", "Growth"),
            *(f"Peak at {small_size}", f"at {large_size}", "Growth"),
        ],
        f"Times are medians of {runs} run(s), taken in turn. Peaks are from an untimed run, whose"
        " answer is checked. Every run must leave `TMPDIR` empty. Memory can be flat only once the"
        " smaller input fills `--memory` or holds most of the keys.",
    )
    for label, job, check in (
        (TOP_FILE_LABEL, top_file_job, _check_top_file),
        (SORT_LABEL, sort_job, _check_sort),
    ):
        datasets = [data.dataset, large.dataset]
        figures = partial(_measure, job, check, datasets, scratch, runs)
        table.measure(f"growth of {label}", [label], figures)
    remove(scratch / "large")
    return table


def _measure(
    job: Callable[[Path], Words],
    check: Callable[[Path, Path], None],
    datasets: Sequence[Path],
    scratch: Path,
    runs: int,
) -> Cells:
    commands = [Command(scratch / "ours", job(dataset)) for dataset in datasets]
    peaks = []
    for command, dataset in zip(commands, datasets, strict=True):
        peaks.append(command.peak_bytes())
        check(command.output, dataset)
        command.check_tmpdir_is_empty()
    # In turn, so that a machine whose pace drifts slows both sizes alike.
    pairs = [[_timed(command) for command in commands] for _ in range(runs)]
    times = [median(of_one_size) for of_one_size in zip(*pairs, strict=True)]
    return [
        *map(seconds, times),
        _growth(times, MOST_TIME_GROWTH),
        *map(mebibytes, peaks),
        _growth(peaks, MOST_MEMORY_GROWTH),
    ]


def _timed(command: Command) -> float:
    elapsed = command.seconds()
    command.check_tmpdir_is_empty()
    return elapsed


def _growth(figures: Sequence[float], most: float) -> str:
    ratio = figures[1] / figures[0]
    return f"{ratio:.2f} ({mark(f'≤ {most}', ratio <= most)})"


def _check_top_file(output: Path, dataset: Path) -> None:
    check_same(lines(output), top_files(dataset))


def _check_sort(output: Path, dataset: Path) -> None:
    check_sorted_copy(output, lines(dataset))
