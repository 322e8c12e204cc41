"""Markdown goes to stdout, and progress to stderr."""

import os
import platform
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from commands import BenchmarkError

Cells = Sequence[str]


class Table:
    def __init__(self, title: str, columns: Cells, note: str) -> None:
        self.title, self.columns, self.note = title, columns, note
        self.rows: list[Cells] = []
        self.failed = False

    def measure(self, name: str, labels: Cells, figures: Callable[[], Cells]) -> None:
        """Add a row. If it fails, the others are still worth their minutes."""
        progress(f"running {name}")
        try:
            self.rows.append([*labels, *figures()])
        except BenchmarkError as error:
            progress(f"{name} FAILED: {error}")
            self.rows.append([*labels, "**FAILED**"])
            self.failed = True

    def print(self) -> None:
        print(f"\n## {self.title}\n")
        for cells in (self.columns, ["---"] * len(self.columns), *self.rows):
            padding = [""] * (len(self.columns) - len(cells))
            print("| " + " | ".join([*cells, *padding]) + " |")
        print(f"\n{self.note}", flush=True)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_setting(versions: Iterable[str], input_description: str) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    print(
        f"- Hardware: {model[1] if model else platform.machine()},"
        f" {len(os.sched_getaffinity(0))} of {os.cpu_count()} CPUs, {memory / 2**30:.0f} GiB;"
        f" load average {os.getloadavg()[0]:.1f} at the start\n"
        f"- Software: Linux {platform.release()}, Python {platform.python_version()},"
        f" {', '.join(versions)}\n"
        f"- Input: {input_description}",
        flush=True,
    )


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.0f} ms"


def mebibytes(size: float) -> str:
    return f"{size / 2**20:,.0f} MiB"


def mark(target: str, is_met: bool) -> str:
    return f"{target}: {'met' if is_met else '**missed**'}"
