"""Cut each key's hits into sessions."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from mr_predefined.arguments import whole_number
from mrcore import (
    Names,
    Record,
    Reducer,
    UsageError,
    add_numbers,
    format_number,
    number,
    unique_names,
)


class SessionReduce(Reducer):
    """From key and time in seconds, emit the key, start, end and hits of each session.

    A pause longer than `gap` seconds starts a new session. Records with no time are counted and
    left out.

    Example: mr run --map 'PickMap("ip", "time")' --reduce 'SessionReduce(gap=1800)' -i logs
    """

    def __init__(self, gap: float = 1800, key_fields: int | None = None) -> None:
        if not isinstance(gap, int | float | Decimal) or not gap >= 0:
            raise UsageError(f"gap must be a number of seconds, 0 or more, not {gap!r}")
        self.gap = gap if isinstance(gap, int) else Decimal(str(gap))
        if key_fields is not None:
            self.key_fields = whole_number("key_fields", key_fields, 0)

    def bind(self, input_names: Names) -> Sequence[str]:
        *keys, time = input_names.span(0, self.key_fields + 1)
        self.fields = dict.fromkeys(keys, str) | {time: number}
        self.order = (time,)
        return unique_names([*keys, "start", "end", "hits"])

    def reduce(self, key: Any, records: Iterator[Record]) -> Iterator[tuple[Any, ...]]:
        keys = (key,) if isinstance(key, str) else key
        start = end = hits = 0
        for record in records:
            if (time := record[-1]) is None:
                self.increment("records with no time")
                continue
            if hits and add_numbers(time, end, -1) > self.gap:
                yield (*keys, format_number(start), format_number(end), hits)
                hits = 0
            start, end, hits = start if hits else time, time, hits + 1
        if hits:
            yield (*keys, format_number(start), format_number(end), hits)
