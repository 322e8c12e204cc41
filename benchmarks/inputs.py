"""The log that the benchmarks read, generated or real, and the dataset imported from it."""

import gzip
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import generate
from commands import MR, BenchmarkError, call, remove
from report import progress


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


def files_under(paths: Sequence[Path]) -> list[Path]:
    groups = (sorted(path.iterdir()) if path.is_dir() else [path] for path in paths)
    return [file.resolve() for group in groups for file in group if file.is_file()]


def prepare(source: Source, directory: Path) -> Input:
    """The last log is kept for the next run. The dataset is not: the importer may have changed."""
    made = Input(directory / "access.log", directory / "dataset")
    stamp = directory / "made-from"
    recipe = repr((source, [file.stat().st_mtime_ns for file in source.made_from()]))
    if not (made.log.exists() and stamp.exists() and stamp.read_text() == recipe):
        progress(f"writing {made.log}")
        remove(directory)
        directory.mkdir(parents=True)
        source.write(made.log)
        stamp.write_text(recipe)
    import_log(made.log, made.dataset)
    os.sync()  # or the kernel would be writing these files out during the first runs
    return made


def import_log(log: Path, dataset: Path) -> None:
    remove(dataset)
    call(MR, "import", "apache-combined", log, "-o", dataset)


def _is_gzipped(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"
