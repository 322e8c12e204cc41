"""Hold the peak memory of the process tree against --memory, on the inputs that strain it."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from answers import check_sorted_copy, first_field_counts, lines
from commands import HERE, MR, Command, Words, remove
from inputs import Input
from report import Cells, Table, mark, mebibytes, progress
from speed_rows import predefined_job

ALLOWANCE = 1.5
SMALL_FILES, OPEN_FILES = 10_000, 256
# Short, because Python's overhead for each object is what a memory budget tends to overlook.
RECORD_BYTES = 50


class Case(NamedTuple):
    input: str
    job: str
    words: Words
    expected: Callable[[], Iterable[bytes]]
    open_files: int | None = None


def run(data: Input, scratch: Path, budgets: Sequence[int], cores: int) -> Table:
    interpreter = Command(scratch / "ours", [MR, "list-reducers"]).peak_bytes()
    table = Table(
        "Memory",
        ["Input", "Job", "`--memory`", "Peak", "Limit"],
        f"The limit is {ALLOWANCE} times `--memory`, plus {cores + 1} interpreters of"
        f" {mebibytes(interpreter)}, the peak of `mr list-reducers`. Each input is about as large"
        " as the log. Each run's answer is checked, and so is that it leaves `TMPDIR` empty.",
    )
    directory = scratch / "strain"
    for cases in (_distinct_keys, _one_key, _small_files):
        progress("writing the next input")
        directory.mkdir()
        for case, budget in itertools.product(cases(data, directory), budgets):
            words = [*case.words, "--memory", budget]
            command = Command(scratch / "ours", words, open_files=case.open_files)
            limit = ALLOWANCE * budget + (cores + 1) * interpreter
            labels = [case.input, case.job, mebibytes(budget)]
            table.measure("; ".join(labels), labels, partial(_measure, command, case, limit))
        remove(directory)
    return table


def _measure(command: Command, case: Case, limit: float) -> Cells:
    peak = command.peak_bytes()
    check_sorted_copy(command.output, case.expected())
    command.check_tmpdir_is_empty()
    return [mebibytes(peak), mark(mebibytes(limit), peak <= limit)]


def _distinct_keys(data: Input, directory: Path) -> list[Case]:
    source = directory / "records.tsv"
    _write(source, (b"%s\t1\n" % key for key in _unique_texts(data, RECORD_BYTES - 3)))
    label = "all keys distinct"
    combining = predefined_job("CopyMap(2)", "UniqueSumReduce", source)
    sorting = predefined_job("CopyMap(2)", "CopyReduce(2)", source)
    return [
        Case(label, "combining: `UniqueSumReduce`", combining, partial(lines, source)),
        Case(label, "sort: `CopyReduce`", sorting, partial(lines, source)),
    ]


def _one_key(data: Input, directory: Path) -> list[Case]:
    source = directory / "records.tsv"
    _write(source, (b"key\t1\t%s\n" % text for text in _unique_texts(data, RECORD_BYTES - 7)))
    total = [b"key\t%d\n" % (source.stat().st_size // RECORD_BYTES)]
    label = "one key holds every record"
    plain = [MR, "run", HERE / "jobs/plain_sum.py", "-i", source, "-o", "output"]
    combining = predefined_job("CopyMap(3)", "UniqueSumReduce", source)
    return [
        Case(label, "a plain `reduce`", plain, lambda: total),
        Case(label, "combining: `UniqueSumReduce`", combining, lambda: total),
    ]


def _small_files(data: Input, directory: Path) -> list[Case]:
    records = partial(lines, data.dataset)
    count = sum(1 for _ in records())
    remaining = records()
    for number in range(SMALL_FILES):
        share = (count + number) // SMALL_FILES  # these add up to `count`
        _write(directory / f"{number:05}.tsv", itertools.islice(remaining, share))
    label = f"{SMALL_FILES:,} files, `ulimit -n {OPEN_FILES}`"
    combining = predefined_job("CopyMap", "UniqueCountReduce", directory)
    sorting = predefined_job("CopyMap(9)", "CopyReduce(9)", directory)
    counts = first_field_counts(records())
    return [
        Case(label, "combining: `UniqueCountReduce`", combining, lambda: counts, OPEN_FILES),
        Case(label, "sort: `CopyReduce`", sorting, records, OPEN_FILES),
    ]


def _unique_texts(data: Input, width: int) -> Iterator[bytes]:
    # Multiplying by an odd number shuffles the 64-bit integers and repeats none.
    for number in range(data.log.stat().st_size // RECORD_BYTES):
        yield (b"%016x" % (number * 0x9E3779B97F4A7C15 % 2**64)).ljust(width, b"x")


def _write(path: Path, records: Iterable[bytes]) -> None:
    with open(path, "wb") as file:
        file.writelines(records)
