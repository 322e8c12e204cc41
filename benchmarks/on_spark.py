"""Time two jobs on the test cluster, beside the same jobs written for PySpark, as Markdown.

All run in one SparkSession, so Spark's own start is timed once and apart. It exits with 1 if an
answer is wrong; a missed target is only marked.

  python tests/cluster/with_spark.py --optimize python benchmarks/on_spark.py
"""

import argparse
import itertools
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from statistics import median

import generate
import inputs
import peers
import report
import run
from answers import check_same, lines, parts, top_files
from commands import MR, TOP_FILE, BenchmarkError, call, remove
from pyspark import cloudpickle
from pyspark.sql import SparkSession

JOBS = {"top_file": "TopFile", "sessions": "Sessions"}
PEERS = {"RDD": "spark_rdd", "DataFrame": "spark_dataframe"}
OURS = "MRToolkit"
# With the cluster's own Python, which lacks pyarrow and so the fast paths.
BARE = "without pyarrow"
# One for each core of the cluster.
REDUCERS = 2
GAP = 1800
WARM_UP_LINES = 20_000


def sessions(dataset: Path) -> list[bytes]:
    """What examples/sessions.py should give, sorted."""

    @cache
    def midnight(day: bytes) -> int:
        return int(datetime.strptime(day.decode(), "%d/%b/%Y %z").timestamp())

    times = defaultdict(list)
    for line in lines(dataset):
        ip, _, _, timestamp, _ = line.split(b"\t", 4)
        clock = int(timestamp[12:14]) * 3600 + int(timestamp[15:17]) * 60 + int(timestamp[18:20])
        times[ip].append(midnight(timestamp[:11] + timestamp[20:]) + clock)
    found = []
    for ip, own in times.items():
        own.sort()
        cuts = [n for n in range(1, len(own)) if own[n] - own[n - 1] > GAP]
        for first, after in itertools.pairwise([0, *cuts, len(own)]):
            found.append(b"%s\t%d\t%d\t%d\n" % (ip, own[first], own[after - 1], after - first))
    return sorted(found)


def programs(spark: SparkSession, job: str) -> dict[str, Callable[[Path, Path], object]]:
    bare = os.environ["PYSPARK_PYTHON"]

    def ours(python: str, dataset: Path, output: Path) -> None:
        spark.sparkContext.pythonExec = python
        declared = getattr(import_module(job), JOBS[job])()
        declared.run(indir=dataset, outdir=output, reducers=REDUCERS, engine="spark")

    def peer(name: str, dataset: Path, output: Path) -> None:
        spark.sparkContext.pythonExec = bare
        cloudpickle.register_pickle_by_value(module := import_module(name))
        getattr(module, job)(spark, list(map(str, parts(dataset))), str(output), REDUCERS)

    own = {OURS: partial(ours, sys.executable), BARE: partial(ours, bare)}
    return own | {label: partial(peer, name) for label, name in PEERS.items()}


def measure(spark: SparkSession, job: str, dataset: Path, scratch: Path, runs: int) -> report.Cells:
    expected = top_files(dataset) if job == "top_file" else sessions(dataset)
    output, taken = scratch / "output", defaultdict(list)
    for program in programs(spark, job).values():
        remove(output)
        program(scratch / "small", output)
    for _, (name, program) in itertools.product(range(runs), programs(spark, job).items()):
        remove(output)
        start = time.perf_counter()
        program(dataset, output)
        taken[name].append(time.perf_counter() - start)
        report.progress(f"  {name}: {report.seconds(taken[name][-1])}")
        check_same(lines(output) if job == "top_file" else sorted(lines(output)), expected)
    ours, bare, rdd, frame = (median(taken[name]) for name in (OURS, BARE, *PEERS))
    marks = report.mark("at most 1", ours <= rdd), report.mark("aim 0.5", ours <= rdd / 2)
    return [*map(report.seconds, (ours, bare, rdd, frame)), f"{ours / rdd:.2f}", "; ".join(marks)]


def compare(args: argparse.Namespace, scratch: Path) -> report.Table:
    source = inputs.GeneratedLog(args.size, generate.DEFAULT_SEED)
    data = inputs.prepare(source, args.work / "input")
    (small := scratch / "small.log").write_bytes(
        b"".join(itertools.islice(lines(data.log), WARM_UP_LINES))
    )
    inputs.import_log(small, scratch / "small")

    builder = SparkSession.builder.config("spark.ui.showConsoleProgress", "false")
    start = time.perf_counter()
    with builder.master(os.environ["MR_TEST_SPARK"]).getOrCreate() as spark:
        spark.sparkContext.parallelize(range(REDUCERS), REDUCERS).count()
        started = report.seconds(time.perf_counter() - start)
        versions = [call(MR, "--version").strip(), f"Spark {spark.version}"]
        report.print_setting(versions, f"{source}; {report.mebibytes(data.log.stat().st_size)}")
        table = report.Table(
            "On Spark",
            ["Job", OURS, BARE, *PEERS, f"{OURS} / RDD", "Target"],
            f"Medians of {args.runs} run(s), taken in turn in one session after a small run of"
            f" each, and each with its answer checked. Starting that session took {started}.",
        )
        for job in JOBS:
            figures = partial(measure, spark, job, data.dataset, scratch, args.runs)
            table.measure(job, [f"`examples/{job}.py`"], figures)
    return table


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, work = parser.add_argument, run.make_parser().get_default("work")
    add("--size", type=run.size, default="500M", help="of the generated log (default: 500M)")
    add("--runs", type=run.count, default=3, metavar="N", help="timed runs (default: 3)")
    add("--work", type=Path, default=work, metavar="DIR", help="as for run.py")
    args = parser.parse_args()
    if "MR_TEST_SPARK" not in os.environ:
        parser.error("run it inside `python tests/cluster/with_spark.py --optimize ...`")
    args.work = args.work.resolve()
    sys.path += [str(TOP_FILE.parent), str(peers.PROGRAMS)]
    try:
        with run.claimed(args.work) as scratch:
            table = compare(args, scratch)
    except (BenchmarkError, OSError) as error:
        report.progress(f"on_spark.py: error: {error}")
        return 1
    table.print()
    return int(table.failed)


if __name__ == "__main__":
    sys.exit(main())
