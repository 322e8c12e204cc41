"""The fields that `--every` and `--extract` define, as a job's own derived fields."""

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from mrcore import TZ, Condition, Derived, UsageError, time_zone
from mrcore.model import true_text
from mrcore.model.derived import TIME
from mrcore.model.periods import WEEK, Periods, parse_span

PERIOD = "period"
_LONGEST_PERIOD = 9999 * WEEK


def span_seconds(text: str) -> int:
    """Return the seconds in the value of `--every`."""
    seconds = parse_span(text)
    if not seconds or seconds > _LONGEST_PERIOD:
        raise UsageError(
            f"--every takes a span such as 30s, 5m, 1h, 1d or 1w, not {text!r}."
            " For months, use --by month"
        )
    return seconds


def period_field(seconds: int) -> Derived:
    """Return the field `period`: the start of the period of this length that holds a record."""
    return Derived(PERIOD, (TIME, TZ), partial(_period, seconds), time_unit=seconds)


def _period(seconds: int, time: str, tz: str) -> str:
    if not time:
        return ""
    periods = Periods(seconds, time_zone(tz))
    return periods.label(periods.start(int(time)))


class Extract(NamedTuple):
    """A value of `--extract`: a field, and a pattern whose named groups become fields."""

    source: str
    pattern: re.Pattern[str]

    @classmethod
    def parse(cls, text: str) -> "Extract":
        match = re.fullmatch(r"(?s)([^=~<>!]+?) *~ *(.*)", text)
        if match and _compiled(match[2]).groupindex:
            return cls(match[1], _compiled(match[2]))
        raise UsageError(
            "--extract takes FIELD~REGEX with a named group for each new field, as in"
            rf" 'message~for (?P<user>\S+)', not {text!r}"
        )

    @property
    def names(self) -> list[str]:
        return list(self.pattern.groupindex)

    @property
    def condition(self) -> Condition:
        """The condition that a record meets if the pattern is found in it."""
        return Condition(self.source, "~", self.pattern.pattern)

    def fields(self) -> list[Derived]:
        """Return a field for each group. It is empty where the pattern is not found."""
        first, *others = self.names
        if not others:
            function = partial(_group, self.pattern, first)
            vector = partial(_group_of_each, self.pattern, first)
            return [Derived(first, (self.source,), function, vector=vector)]
        # One hidden field holds all the groups, so that each text is searched once.
        hidden = f"_groups_{first}"
        groups = Derived(hidden, (self.source,), partial(_all_groups, self.pattern))
        return [groups, *(Derived(name, (hidden,), partial(_member, name)) for name in self.names)]


def defined_fields(extracts: Sequence[Extract], earlier: Sequence[Derived] = ()) -> list[Derived]:
    """Return the `earlier` fields and then those of --extract. No two may have one name."""
    fields = list(earlier)
    for extract in extracts:
        for name in extract.names:
            if any(field.name == name for field in fields):
                raise UsageError(f"the field {name!r} is made twice; rename a group of --extract")
        fields += extract.fields()
    return fields


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None


def _group(pattern: re.Pattern[str], name: str, text: str) -> str:
    match = true_text.searcher(pattern)(text)
    return (match[name] or "") if match else ""


def _group_of_each(pattern: re.Pattern[str], name: str, texts: Sequence[str]) -> list[str]:
    joined = "".join(texts)
    if "\n" in joined or "\t" in joined or "\r" in joined:
        return [_group(pattern, name, text) for text in texts]
    return [(match[name] or "") if match else "" for match in map(pattern.search, texts)]


def _all_groups(pattern: re.Pattern[str], text: str) -> str:
    match = true_text.searcher(pattern)(text)
    return json.dumps(match.groupdict("")) if match else "{}"


def _member(name: str, groups: str) -> str:
    value: str = json.loads(groups).get(name, "")
    return value
