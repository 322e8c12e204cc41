"""`mrjob.conf`: the helpers with which jobs extend `jobconf()` and `files()`."""

from collections.abc import Iterable, Mapping
from typing import Any


def combine_dicts(*dicts: Mapping[Any, Any] | None) -> dict[Any, Any]:
    """Merge dicts. A later one wins."""
    return {key: value for each in dicts for key, value in (each or {}).items()}


def combine_lists(*lists: Iterable[Any] | None) -> list[Any]:
    """Join lists. A text counts as one item."""
    joined: list[Any] = []
    for each in lists:
        joined += [each] if isinstance(each, str | bytes) else each or ()
    return joined
