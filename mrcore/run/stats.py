"""`--stats` and `--quiet`: a run as a scheduler sees it."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mrcore.errors import UsageError, headline
from mrcore.model.declaration import as_path
from mrcore.reporter import Reporter
from mrcore.wording import reworded

if TYPE_CHECKING:
    from pathlib import Path

    from mrcore.run.result import Result

_TOTALS = ("records_in", "records_out", "bad_records", "unparsable_lines")
# What every file of stats starts with.
_START = b'{\n  "ok"'
# The start of other JSON, such as a log or a manifest. Stats may have had their keys sorted.
_OTHER_JSON = rb'(?:\xef\xbb\xbf)?\s*(?:\[|\{\s*"(?!ok"\s*:|bad_records"))'


@contextlib.contextmanager
def recording(reporter: Reporter, settings: dict[str, Any]) -> Iterator[Callable[["Result"], None]]:
    """Apply `quiet`, and write the `stats` file however the block ends.

    Both are removed from `settings`. The block passes its result to the function that it gets.
    """
    reporter.quiet = settings.pop("quiet", reporter.quiet)
    given = settings.pop("stats", None)
    if given is None:
        yield lambda result: None
        return
    if given == "-":
        raise UsageError("--stats takes a file, since stdout is for the records")

    from pathlib import Path

    stats = _StatsFile(Path(as_path("stats", given)), reporter)
    stats.start()
    try:
        yield stats.record
    except BaseException as error:
        stats.write("interrupted" if isinstance(error, KeyboardInterrupt) else headline(error))
        raise
    stats.write(None)


class _StatsFile:
    """The JSON file that tells a scheduler how one run went."""

    def __init__(self, path: "Path", reporter: Reporter) -> None:
        self._path = path
        self._reporter = reporter
        self._started = time.monotonic()
        self._result: Result | None = None

    def start(self) -> None:
        """Check the file and mark it as failed, so that a killed run leaves no earlier success."""
        path = self._path
        try:
            if path.is_file():
                self._check_overwrite()
            # A pipe or a device gets only the final document.
            if path.is_file() or path.is_dir() or not path.exists():
                self.write("the run has not finished")
        except OSError as error:
            raise UsageError(f"--stats cannot write {path}: {error.strerror}") from None

    def _check_overwrite(self) -> None:
        """Refuse a file that holds something other than stats, since it may be an input."""
        path = self._path
        with path.open("rb") as file:
            start = file.read(1024)
        if path.suffix != ".json" and start and not start.startswith(_START):
            raise UsageError(f"--stats would overwrite {path}; name a .json file")
        if re.match(_OTHER_JSON, start):
            raise UsageError(f"--stats would overwrite {path}, which holds other data than stats")

    def record(self, result: "Result") -> None:
        self._result = result

    def write(self, error: str | None) -> None:
        result = self._result
        stats: dict[str, object] = {"ok": error is None}
        for total in _TOTALS:
            stats[total] = getattr(result, total, None)
        stats["counters"] = result.counters if result else {}
        if result and result.fast_paths:
            stats["fast_paths"] = result.fast_paths
        if result and result.fallbacks:
            stats["fallbacks"] = result.fallbacks
        stats["warnings"] = self._reporter.warnings
        stats["seconds"] = round(time.monotonic() - self._started, 3)
        if error is not None:
            stats["error"] = reworded(error)
        self._path.write_text(json.dumps(stats, indent=2) + "\n")
