"""The log that the benchmarks read, generated or real, and the dataset imported from it."""

import csv
import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import generate
from answers import lines
from commands import MR, BenchmarkError, call, remove
from report import progress

JSON_LINES, CSV_ROWS = 500_000, 1_000_000
FIELDS = (
    "ip",
    "client_id",
    "user_id",
    "dt_tm",
    "request",
    "status",
    "result_size",
    "referer",
    "ua",
)


@dataclass(frozen=True)
class GeneratedLog:
    size: int
    seed: int

    def __str__(self) -> str:
        return f"a generated log, seed {self.seed}"

    def times(self, factor: int) -> "GeneratedLog":
        return replace(self, size=self.size * factor)

    def made_from(self) -> Sequence[Path]:
        return [Path(generate.__file__)]

    def write(self, path: Path) -> None:
        with open(path, "w", encoding="ascii") as log:
            log.writelines(generate.by_size(self.size, seed=self.seed))


@dataclass(frozen=True)
class RealLogs:
    files: Sequence[Path]
    repeat: int

    def __str__(self) -> str:
        return f"{len(self.files)} log file(s), repeated {self.repeat} time(s)"

    def times(self, factor: int) -> "RealLogs":
        return replace(self, repeat=self.repeat * factor)

    def made_from(self) -> Sequence[Path]:
        return self.files

    def write(self, path: Path) -> None:
        with open(path, "wb") as log:
            for name in [*self.files] * self.repeat:
                last = b"\n"
                try:
                    with gzip.open(name) if _is_gzipped(name) else open(name, "rb") as file:
                        while block := file.read(1 << 20):
                            log.write(block)
                            last = block[-1:]
                except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                    raise BenchmarkError(f"cannot decompress {name}: {error}") from None
                if last != b"\n":
                    log.write(b"\n")


Source = GeneratedLog | RealLogs


class Input(NamedTuple):
    log: Path
    dataset: Path

    def parquet(self) -> Path:
        """The other forms are made when they are first asked for, and kept with the log."""
        if not (path := self.log.with_name("parquet")).exists():
            progress(f"writing {path}")
            call(
                MR,
                "run",
                "--map",
                "CopyMap(9)",
                "-i",
                self.dataset,
                "-o",
                path,
                "--parts",
                "parquet",
            )
            os.sync()
        return path

    def json(self) -> Path:
        def write(file: TextIO) -> None:
            for record in self._records(JSON_LINES):
                values = [int(text) if text.isdecimal() else text for text in record]
                values = [None if value == "-" else value for value in values]
                print(json.dumps(dict(zip(FIELDS, values, strict=True))), file=file)

        return self._kept("access.jsonl", write)

    def csv(self) -> Path:
        def write(file: TextIO) -> None:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(FIELDS)
            writer.writerows(self._records(CSV_ROWS))

        return self._kept("access.csv", write)

    def _records(self, most: int) -> Iterator[list[str]]:
        texts = (line.decode(errors="replace") for line in islice(lines(self.dataset), most))
        return (text.removesuffix("\n").split("\t") for text in texts)

    def _kept(self, name: str, write: Callable[[TextIO], None]) -> Path:
        if not (path := self.log.with_name(name)).exists():
            progress(f"writing {path}")
            with open(unfinished := path.with_suffix(".part"), "w", encoding="utf-8") as file:
                write(file)
            unfinished.rename(path)
            os.sync()
        return path


def files_under(paths: Sequence[Path]) -> list[Path]:
    groups = (sorted(path.iterdir()) if path.is_dir() else [path] for path in paths)
    return [file.resolve() for group in groups for file in group if file.is_file()]


def prepare(source: Source, directory: Path) -> Input:
    """The log is kept for the next run. The dataset is not: the importer may have changed."""
    made = Input(directory / "access.log", directory / "dataset")
    recipe_file = directory / "made-from"
    recipe = _recipe(source)
    if not (made.log.exists() and recipe_file.exists() and recipe_file.read_text() == recipe):
        progress(f"writing {made.log}")
        remove(directory)
        directory.mkdir(parents=True)
        source.write(made.log)
        recipe_file.write_text(recipe)
    import_log(made.log, made.dataset)
    os.sync()  # or the kernel would be writing these files out during the first runs
    return made


def _recipe(source: Source) -> str:
    sums = []
    for name in source.made_from():
        with open(name, "rb") as file:
            sums.append([zlib.crc32(block) for block in iter(partial(file.read, 1 << 26), b"")])
    return repr((source, sums))


def import_log(log: Path, dataset: Path) -> None:
    remove(dataset)
    call(MR, "import", "apache-combined", log, "-o", dataset)


def _is_gzipped(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"
