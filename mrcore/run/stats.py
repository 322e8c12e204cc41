"""`--stats` and `--quiet`: a run as a scheduler sees it."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mrcore.errors import UsageError, headline
from mrcore.model.declaration import as_path
from mrcore.reporter import Reporter

_TOTALS = ("records_in", "records_out", "bad_records", "unparsable_lines")


@contextlib.contextmanager
def recording(reporter: Reporter, settings: dict[str, Any]) -> Iterator[Callable[[Any], None]]:
    """Take these two out of the settings. Call what this gives with the result."""
    given, reporter.quiet = settings.pop("stats", None), settings.pop("quiet", reporter.quiet)
    path = None if given is None else Path(as_path("stats", given))
    started, results = time.monotonic(), list[Any]()

    def write(error: str | None) -> None:
        result = results[0] if results else None
        stats = {"ok": not error} | {total: getattr(result, total, None) for total in _TOTALS}
        stats |= {"counters": getattr(result, "counters", {}), "warnings": reporter.warnings}
        stats |= {"seconds": round(time.monotonic() - started, 3)}
        for name in ("fast_paths", "fallbacks"):
            if tasks := getattr(result, name, None):
                stats[name] = tasks
        if path:
            path.write_text(
                json.dumps(stats | ({"error": error} if error else {}), indent=2) + "\n"
            )

    if given == "-":
        raise UsageError("--stats takes a file, since stdout is for the records")
    try:
        if path and path.is_file() and path.suffix != ".json":
            with path.open("rb") as file:
                if file.read(8) not in (b"", b'{\n  "ok"'):
                    raise UsageError(f"--stats would overwrite {path}; name a .json file")
        # So that a run that is killed leaves no earlier success standing.
        if path and (path.is_file() or path.is_dir() or not path.exists()):
            write("the run has not finished")
    except OSError as error:
        raise UsageError(f"--stats cannot write {path}: {error.strerror}") from None
    try:
        yield results.append
    except BaseException as error:
        write("interrupted" if isinstance(error, KeyboardInterrupt) else headline(error))
        raise
    write(None)
