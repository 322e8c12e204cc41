"""What the speed table compares: our command, the peer's, the targets and the check."""

import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import peers
from answers import check_same, lines, parts, top_files, top_paths
from commands import HERE, MR, TOP_FILE, BenchmarkError, Command, Words
from inputs import Input, import_log

NAMES = (
    "top-file-mrjob",
    "mrjob-word-count",
    "mrjob-two-steps",
    "count",
    "import",
    "sort",
    "summarize",
    "to-pandas",
    "list-reducers",
    "small-job",
)
NEED_PEERS = frozenset(["top-file-mrjob", "mrjob-word-count", "mrjob-two-steps", "count", "import"])

TOP_FILE_LABEL = "`examples/top_file.py`"
SORT_LABEL = "`CopyMap(9)`, `CopyReduce(9)`, `--memory 256M`"
SLOW_RUNS = 3
BARE_IMPORTS = "import click, attrs, pluggy"
_FIGURES = "print(len(frame), int(frame.result_size.sum()), frame.request.iloc[-1])"
OUR_FRAME = f"import sys, mrcore; frame = mrcore.open_dataset(sys.argv[1]).to_pandas(); {_FIGURES}"
PANDAS_FRAME = f"import sys, pandas; frame = pandas.read_parquet(sys.argv[1:]); {_FIGURES}"


@dataclass(frozen=True)
class Target:
    must: float
    aim: float | None
    # If so, the figures say how many times faster we are; if not, how many times as long we take.
    is_speedup: bool = False


@dataclass(frozen=True)
class Comparison:
    work: str
    peer_name: str
    ours: Command
    peer: Command
    target: Target
    check: Callable[[Command, Command], None]
    why_skipped: str | None = None


def top_file_job(dataset: Path) -> Words:
    return [MR, "run", TOP_FILE, "-i", dataset, "-o", "output"]


def predefined_job(mapper: str, reducer: str, source: Path) -> Words:
    return [MR, "run", "--map", mapper, "--reduce", reducer, "-i", source, "-o", "output"]


def sort_job(dataset: Path) -> Words:
    return [*predefined_job("CopyMap(9)", "CopyReduce(9)", dataset), "--memory", "256M"]


def comparisons(data: Input, work: Path, scratch: Path, cores: int) -> dict[str, Comparison]:
    tsv_files = parts(data.dataset)
    small_dataset = _first_lines_imported(data.log, 100, scratch)

    def ours(words: Words) -> Command:
        return Command(scratch / "ours", words)

    def peer(words: Words, **variables: str) -> Command:
        return Command(scratch / "peer", words, variables)

    def peer_program(name: str, *arguments: str | int | Path) -> Command:
        return peer([peers.python(work), peers.PROGRAMS / name, *arguments])

    def check_summary(summary: Command, top_file: Command) -> None:
        check_same(lines(summary.stdout), top_paths(data.dataset))
        check_same(lines(top_file.output), top_files(data.dataset))

    def check_small_job(job: Command, _peer: Command) -> None:
        check_same(lines(job.output), top_files(small_dataset))

    mrjob_options = ["-r", "local", "--num-cores", cores, "--no-conf", "--no-bootstrap-mrjob"]

    def unchanged_mrjob(job_class: str) -> Comparison:
        job = HERE / "jobs/mrjob_words.py"
        return Comparison(
            f"mrjob's `{job_class}`, unchanged, on the raw log",
            "mrjob, local runner",
            ours([MR, "run", f"{job}:{job_class}", "-i", data.log, "-o", "output"]),
            peer([peers.python(work), job, *mrjob_options, data.log], JOB_CLASS=job_class),
            Target(3, 6, is_speedup=True),
            lambda ours, peer: check_same(sorted(lines(ours.output)), sorted(lines(peer.stdout))),
            why_skipped=peers.WHY_NO_MRJOB,
        )

    bare_python = peer([sys.executable, "-c", BARE_IMPORTS])
    return {
        "top-file-mrjob": Comparison(
            TOP_FILE_LABEL,
            "mrjob, local runner, with a combiner",
            ours(top_file_job(data.dataset)),
            peer_program("mrjob_top_file.py", *mrjob_options, *tsv_files),
            Target(8, 15, is_speedup=True),
            lambda ours, peer: check_same(lines(ours.output), lines(peer.stdout)),
            why_skipped=peers.WHY_NO_MRJOB,
        ),
        "mrjob-word-count": unchanged_mrjob("WordCount"),
        "mrjob-two-steps": unchanged_mrjob("PagesPerVisitor"),
        "count": Comparison(
            "`CopyMap`, `UniqueCountReduce`",
            "DuckDB: group by",
            ours(predefined_job("CopyMap", "UniqueCountReduce", data.dataset)),
            peer_program("duckdb_queries.py", "by-ip", cores, *tsv_files),
            Target(1.4, 0.9),
            lambda ours, peer: check_same(sorted(lines(ours.output)), sorted(lines(peer.output))),
        ),
        "import": Comparison(
            "`mr import apache-combined`",
            "DuckDB: `regexp_extract` into a TSV file",
            ours([MR, "import", "apache-combined", data.log, "-o", "output"]),
            peer_program("duckdb_queries.py", "import", cores, data.log),
            Target(2, 4, is_speedup=True),
            _check_outputs,
        ),
        "sort": Comparison(
            SORT_LABEL,
            f"`LC_ALL=C sort -S 256M --parallel {cores}`",
            ours(sort_job(data.dataset)),
            peer(["sort", "-S256M", f"--parallel={cores}", "-ooutput", *tsv_files], LC_ALL="C"),
            Target(1.5, 0.9),
            _check_outputs,
        ),
        "summarize": Comparison(
            "`mr summarize --by path --top 10`",
            TOP_FILE_LABEL,
            ours([MR, "summarize", "-i", data.dataset, "--by", "path", "--top", 10]),
            peer(top_file_job(data.dataset)),
            Target(1.5, None),
            check_summary,
        ),
        "to-pandas": Comparison(
            "`open_dataset(...).to_pandas()` on Parquet",
            "`pandas.read_parquet`",
            ours([sys.executable, "-c", OUR_FRAME, data.parquet()]),
            peer([sys.executable, "-c", PANDAS_FRAME, *parts(data.parquet())]),
            Target(3, None),
            lambda ours, peer: check_same(lines(ours.stdout), lines(peer.stdout)),
        ),
        "list-reducers": Comparison(
            "`mr list-reducers`",
            f'`python -c "{BARE_IMPORTS}"`',
            ours([MR, "list-reducers"]),
            bare_python,
            Target(2.5, 1.5),
            _check_listing,
        ),
        "small-job": Comparison(
            f"{TOP_FILE_LABEL} on 100 lines",
            f'`python -c "{BARE_IMPORTS}"`',
            ours(top_file_job(small_dataset)),
            bare_python,
            Target(4, 2),
            check_small_job,
        ),
    }


def _first_lines_imported(log: Path, count: int, scratch: Path) -> Path:
    small_log, dataset = scratch / "small.log", scratch / "small"
    small_log.write_bytes(b"".join(itertools.islice(lines(log), count)))
    import_log(small_log, dataset)
    return dataset


def _check_outputs(ours: Command, peer: Command) -> None:
    check_same(lines(ours.output), lines(peer.output))


def _check_listing(ours: Command, _peer: Command) -> None:
    if b"UniqueCountReduce" not in ours.stdout.read_bytes():
        raise BenchmarkError("the listing lacks UniqueCountReduce")
