"""Everyday questions, each timed against DuckDB and Polars on the same files."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import peers
from answers import check_same, lines, parts
from commands import HERE, MR, TOP_FILE, Command, Words
from inputs import CSV_ROWS, JSON_LINES, Input
from report import Cells, Table, mark, mebibytes, seconds

PEERS = {"duckdb": "DuckDB", "polars": "Polars"}
MEAN_AIM = 0.8
_SIZES = ('Sum("result_size")', 'Max("result_size")')


class Question(NamedTuple):
    label: str
    # The peers' name for it.
    query: str
    # The most of DuckDB's time that it may take.
    must: float | None
    source: Callable[[Input], Path]
    words: Words


def _dataset(data: Input) -> Path:
    return data.dataset


def _by_status(format: str) -> Words:
    return ["summarize", "--format", format, "--by", "status"]


QUESTIONS = {
    "top-file": Question("`examples/top_file.py`", "top-file", 0.8, _dataset, ["run", TOP_FILE]),
    "parquet": Question("the same, on Parquet", "parquet", 1.0, Input.parquet, ["run", TOP_FILE]),
    "by-ip": Question("`--by ip`", "by-ip", 1.2, _dataset, ["summarize", "--by", "ip"]),
    "visitors": Question(
        """`--by day 'visitors=Distinct("ip")'`""", "visitors", 1.4, _dataset,
        ["summarize", "--by", "day", 'visitors=Distinct("ip")'],
    ),
    "quantile": Question(
        """`--by status 'p95=Quantile("result_size", 0.95)'`""", "quantile", 1.4, _dataset,
        ["summarize", "--by", "status", 'p95=Quantile("result_size", 0.95)'],
    ),
    "sessions": Question(
        "`examples/sessions.py`", "sessions", 2.0, _dataset,
        ["run", TOP_FILE.with_name("sessions.py")],
    ),
    "raw": Question(
        "`--by status` on the raw log", "raw", 2.2, lambda data: data.log,
        _by_status("apache-combined"),
    ),
    "json": Question(
        f"the same on {JSON_LINES:,} JSON lines", "json", 1.6, Input.json, _by_status("jsonl")
    ),
    "csv": Question(f"the same on {CSV_ROWS:,} CSV rows", "csv", 1.4, Input.csv, _by_status("csv")),
    "daily": Question(
        "`--by day`, with a count, a sum, a maximum and `Distinct`", "daily", None, _dataset,
        ["summarize", "--by", "day", "Count()", *_SIZES, 'Distinct("ip")'],
    ),
    "traffic": Question(
        "`--by ip`, with a count, a sum and a maximum", "traffic", None, _dataset,
        ["summarize", "--by", "ip", "Count()", *_SIZES],
    ),
    "pairs": Question(
        "`--by ip --by request`", "pairs", None, _dataset,
        ["summarize", "--by", "ip", "--by", "request"],
    ),
    "unmarked": Question(
        "`top_file.py` without `@pure`", "top-file", None, _dataset,
        ["run", HERE / "jobs/unmarked_top_file.py"],
    ),
}  # fmt: skip


def run(
    names: Sequence[str],
    rivals: Sequence[str],
    data: Input,
    work: Path,
    scratch: Path,
    cores: int,
    runs: int,
) -> Table:
    labels = [PEERS[rival] for rival in rivals]
    columns = ["Question", "Ours", *labels, *(f"Ratio to {label}" for label in labels), "Must"]
    table = Table("Questions", columns, "")
    to_the_faster: list[float] = []

    def measure(question: Question) -> Cells:
        source = question.source(data)
        files = parts(source) if source.is_dir() else [source]
        ours = Command(scratch / "ours", [MR, *question.words, "-i", source, "-o", "output"])
        programs = (peers.PROGRAMS / f"{rival}_queries.py" for rival in rivals)
        theirs = [
            Command(scratch / "peer", [peers.python(work), program, question.query, cores, *files])
            for program in programs
        ]
        peaks = [ours.peak_bytes()]
        answer = sorted(lines(ours.output))
        for peer in theirs:
            peaks.append(peer.peak_bytes())
            check_same(answer, sorted(lines(peer.output)))
        rounds = [[command.seconds() for command in (ours, *theirs)] for _ in range(runs)]
        our_times, *their_times = zip(*rounds, strict=True)
        ratios = [[a / b for a, b in zip(our_times, its, strict=True)] for its in their_times]
        medians = dict(zip(rivals, map(median, ratios), strict=True))
        must = question.must
        to_the_faster.extend([max(medians.values())] if must else [])
        times = map(median, (our_times, *their_times))
        return [
            *(f"{seconds(t)}, {mebibytes(peak)}" for t, peak in zip(times, peaks, strict=True)),
            *(f"{median(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in ratios),
            mark(f"≤ {must}", medians["duckdb"] <= must) if must and "duckdb" in rivals else "",
        ]

    for name in names:
        table.measure(name, [QUESTIONS[name].label], partial(measure, QUESTIONS[name]))
    table.note = f"Medians of {runs} round(s)."
    if to_the_faster:
        mean = geometric_mean(to_the_faster)
        table.note += (
            f" Over the {len(to_the_faster)} questions with a must, the geometric mean of the ratio"
            f" to the faster peer is {mean:.2f} ({mark(f'aim ≤ {MEAN_AIM}', mean <= MEAN_AIM)})."
        )
    return table
