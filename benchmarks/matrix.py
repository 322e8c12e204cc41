"""Time each family of formats on each kind of task, beside DuckDB and Polars.

Every answer is checked against DuckDB's. The table goes to stdout as Markdown. It exits with 1 if a
command fails or an answer is wrong; a missed target is only marked.

  python benchmarks/matrix.py
  python benchmarks/matrix.py --records 200000 --runs 1 --markdown matrix.md
  python benchmarks/matrix.py --only 'syslog/*' '*/export' --peers duckdb
"""

import argparse
import contextlib
import csv
import os
import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import app_logs
import generate
import peers
import report
import run
from answers import check_same, lines, parts
from commands import MR, BenchmarkError, Command, Words, call
from peer_programs.matrix_fields import APP_PATTERN, FIELDS, LAST_DAY, YEAR

from questions import PEERS

FORMATS = {
    "raw": "apache-combined",
    "tsv": None,
    "parquet": None,
    "csv": "csv",
    "jsonl": "jsonl",
    "logfmt": "logfmt",
    "syslog": f"syslog(year={YEAR})",
    "multiline": f"regex(pattern={APP_PATTERN!r}, multiline=True)",
    "docker": 'jsonl(unwrap="docker")',
}
TASKS = ("count", "filter", "series", "distinct", "quantile", "extract", "export")
# The web log has this many lines for each record of the other logs.
WEB_LINES = 2

# The most of DuckDB's time that a cell may take: any one, one of NAMED, and their geometric mean.
MUST, NAMED_MUST, MEAN_MUST = 3.0, 2.0, 1.4
# The geometric mean of the ratios to the faster peer.
MEAN_AIM = 0.8
NAMED = (
    *("syslog/count", "syslog/by-day", "logfmt/count", "multiline/by-day-and-level"),
    *("docker/count", "raw/share", "raw/filter", "raw/since", "raw/import"),
    *("tsv/export", "tsv/as-parquet"),
)


class Cell(NamedTuple):
    family: str
    task: str

    def __str__(self) -> str:
        return f"{self.family}/{self.task}"

    @property
    def must(self) -> float:
        return NAMED_MUST if str(self) in NAMED else MUST

    def words(self, source: Path) -> Words:
        """Return our command."""
        fields, format = FIELDS[self.family], FORMATS[self.family]
        if self.task == "import":
            encoding = ["--parts", "parquet", "--partition-by", "day"]
            return [MR, "import", str(format), source, "-o", "output", *encoding]
        by_key = ["summarize", "--by", fields.key]
        show = ["show"]
        if self.family in ("syslog", "multiline"):
            show += ["--fields", ",".join(fields.shown)]
        words = {
            "count": by_key,
            "filter": [*show, "--where", f"{fields.key}={fields.rare}", "--as", "tsv"],
            "series": ["summarize", "--every", "1h"],
            "distinct": [*by_key, f'Distinct("{fields.many}")'],
            "quantile": [*by_key, f'Quantile("{fields.number}", 0.95)'],
            "extract": [
                "summarize",
                "--extract",
                f"{fields.text}~{fields.pattern}",
                "--by",
                "word",
            ],
            "export": [*show, "--as", "csv"],
            "by-day": ["summarize", "--by", "day"],
            "by-day-and-level": ["summarize", "--by", "day", "--by", fields.key],
            "share": ["summarize", "--every", "5m", 'Share("status>=500")'],
            "since": [*show, "--since", LAST_DAY, "--as", "tsv"],
            "as-parquet": [*show, "--as", "parquet"],
        }[self.task]
        return [MR, *words, source, *(["--format", format] if format else [])]


def all_cells() -> list[Cell]:
    grid = [Cell(family, task) for family in FORMATS for task in TASKS]
    return list(dict.fromkeys([*grid, *(Cell(*name.split("/")) for name in NAMED)]))


def source_of(family: str, records: int, work: Path) -> Path:
    """Return a family's input. It is made when it is first asked for, and kept."""
    path = work / f"matrix-{records}" / family
    if path.exists():
        return path
    path.parent.mkdir(exist_ok=True)
    report.progress(f"writing {path}")
    if FORMATS[family] is None:
        log = source_of("raw", records, work)
        call(MR, "import", "apache-combined", log, "-o", path, "--parts", family)
    else:
        if family == "raw":
            texts = generate.by_lines(WEB_LINES * records)
        else:
            texts = app_logs.lines(family, records)
        unfinished = path.with_suffix(".part")
        with open(unfinished, "w", encoding="ascii") as file:
            file.writelines(texts)
        unfinished.rename(path)
    os.sync()  # or the kernel would be writing these files out during the first runs
    return path


def check(cell: Cell, ours: Command, duckdb: Command) -> None:
    """Raise unless the two gave the same answer."""
    if cell.task in ("import", "as-parquet"):
        answer = ours.output if cell.task == "import" else ours.stdout
        _check_parquet(answer, duckdb.output, FIELDS[cell.family].shown)
        return
    answers = ours.stdout.read_bytes(), duckdb.output.read_bytes()
    if answers[0] and answers[0] == answers[1]:
        return
    rows = [_rows(cell, path) for path in (ours.stdout, duckdb.output)]
    # Records come in the order of the input, and groups in any.
    is_ordered = cell.task in ("filter", "since", "export")
    check_same(*(rows if is_ordered else map(sorted, rows)))


def _rows(cell: Cell, path: Path) -> Iterator[bytes]:
    """Yield the rows of an answer, without the differences that are only ways of writing."""
    texts = (line.decode() for line in lines(path))
    if cell.task == "export":
        rows = csv.reader(texts)
    else:
        rows = csv.reader(texts, delimiter="\t", quoting=csv.QUOTE_NONE)
    for row in rows:
        if cell.task == "share":
            row[-1] = f"{float(row[-1]):.12f}"
        # In Parquet, a missing value is null.
        yield "\t".join(["" if text == "-" else text for text in row]).encode()


def _check_parquet(ours: Path, theirs: Path, names: Sequence[str]) -> None:
    """Compare two tables as sets of rows. Only ours has typed columns and nulls."""
    import pyarrow as pa
    import pyarrow.parquet

    tables = []
    for path in (ours, theirs):
        read = pyarrow.parquet.read_table(path, columns=list(names))
        columns = [column.cast(pa.string()).fill_null("-") for column in read.columns]
        tables.append(pa.table(columns, names).sort_by([(name, "ascending") for name in names]))
    if not len(tables[0]) or not tables[0].equals(tables[1]):
        raise BenchmarkError("the two tables do not hold the same rows")


def measure(cell: Cell, args: argparse.Namespace, scratch: Path) -> list[list[float]]:
    """Return the seconds of each round: ours, and then each peer's. The first round is checked."""
    source = source_of(cell.family, args.records, args.work)
    files = parts(source) if source.is_dir() else [source]
    commands = [Command(scratch / "ours", cell.words(source))]
    for peer in args.peers:
        program = [peers.python(args.work), peers.PROGRAMS / f"matrix_{peer}.py"]
        commands.append(Command(scratch / peer, [*program, *cell, args.cores, *files]))
    rounds = [[command.seconds() for command in commands]]
    check(cell, *commands[:2])
    for _ in range(args.runs - 1):
        rounds.append([command.seconds() for command in commands])
    for command in commands:
        command.clear()
    return rounds


def table_of(cells: Sequence[Cell], args: argparse.Namespace, scratch: Path) -> report.Table:
    labels = [PEERS[peer] for peer in args.peers]
    columns = ["Cell", "Ours", *labels, *(f"Ratio to {label}" for label in labels), "Must"]
    table = report.Table("The matrix", columns, f"Medians of {args.runs} round(s).")
    ratios: dict[Cell, list[float]] = {}

    def figures(cell: Cell) -> report.Cells:
        rounds = measure(cell, args, scratch)
        places = range(1, len(labels) + 1)
        ratios[cell] = [median(times[0] / times[place] for times in rounds) for place in places]
        row = [
            *(report.seconds(median(times)) for times in zip(*rounds, strict=True)),
            *(f"{ratio:.2f}" for ratio in ratios[cell]),
            report.mark(f"≤ {cell.must:g}", ratios[cell][0] <= cell.must),
        ]
        report.progress(f"  {'; '.join(row)}")
        return row

    for cell in cells:
        table.measure(str(cell), [str(cell)], partial(figures, cell))
    if ratios:
        table.note += " " + _summary(ratios)
    return table


def _summary(ratios: dict[Cell, list[float]]) -> str:
    mean = geometric_mean(each[0] for each in ratios.values())
    to_the_faster = geometric_mean(map(max, ratios.values()))
    worst = max(ratios, key=lambda cell: ratios[cell][0])
    return (
        f"Over {len(ratios)} cell(s), the geometric mean of the ratio to DuckDB is {mean:.2f}"
        f" ({report.mark(f'≤ {MEAN_MUST}', mean <= MEAN_MUST)}), and of that to the faster peer"
        f" {to_the_faster:.2f} ({report.mark(f'aim ≤ {MEAN_AIM}', to_the_faster <= MEAN_AIM)})."
        f" The worst cell is {worst}, at {ratios[worst][0]:.2f} times DuckDB's time."
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "--records",
        type=run.count,
        default=1_000_000,
        metavar="N",
        help=f"in each log, and {WEB_LINES} times as many in the web log (default: a million)",
    )
    add("--runs", type=run.count, default=3, metavar="N", help="timed rounds (default: 3)")
    add("--only", nargs="+", default=["*"], metavar="FAMILY/TASK", help="cells; * is any text")
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="DuckDB always runs")
    add("--cores", type=run.count, default=2, metavar="N", help="pin to N CPUs (default: 2)")
    add("--markdown", type=Path, metavar="FILE", help="also write the table to this file")
    add("--prepare", action="store_true", help="only install the peers and write the inputs")
    work = run.make_parser().get_default("work")
    add("--work", type=Path, default=work, metavar="DIR", help="as for run.py")
    args = parser.parse_args()
    args.peers = list(dict.fromkeys(["duckdb", *args.peers]))
    args.work = args.work.resolve()
    args.cells = [c for c in all_cells() if any(fnmatch(str(c), only) for only in args.only)]
    if not args.cells:
        parser.error(f"--only matches none of the cells: {' '.join(map(str, all_cells()))}")
    return args


def main() -> int:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.cores])
    try:
        with run.claimed(args.work) as scratch:
            peers.install(args.work)
            for cell in args.cells:
                source_of(cell.family, args.records, args.work)
            if args.prepare:
                return 0
            versions = [call(MR, "--version").strip(), *peers.versions(args.work)]
            sizes = f"{args.records:,} records, and {WEB_LINES * args.records:,} in the web log"
            report.print_setting(versions, f"generated; {sizes}")
            table = table_of(args.cells, args, scratch)
    except (BenchmarkError, OSError) as error:
        report.progress(f"matrix.py: error: {error}")
        return 1
    table.print()
    if args.markdown:
        with open(args.markdown, "w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
            table.print()
    return int(table.failed)


if __name__ == "__main__":
    sys.exit(main())
