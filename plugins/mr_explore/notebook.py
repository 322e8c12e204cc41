"""`mr summarize` as a function, for notebooks and scripts."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mr_explore.answer import Answer
from mr_explore.question import Question
from mrcore import TZ, Aggregator, Result, UsageError

if TYPE_CHECKING:
    from mr_explore.question import Columns

_Path = str | os.PathLike[str]


def summarize(
    paths: _Path | Sequence[_Path],
    /,
    *,
    by: str | Sequence[str] = (),
    every: str | None = None,
    extract: str | Sequence[str] = (),
    computed: Mapping[str, str] = {},
    having: str | Sequence[str] = (),
    top: int | None = None,
    per: str | Sequence[str] = (),
    sort: str | None = None,
    reverse: bool = False,
    fill: bool = False,
    **columns_and_settings: Any,
) -> Result:
    """Group records and aggregate them, as `mr summarize` does, and return the rows.

    Each further argument is a column, such as `hits=Count()`, or a setting of `Job.run`, such as
    `where` or `since`. `computed` has columns that are formulas: `{"mb": "bytes/1e6"}`.
    """
    columns: Columns = {}
    settings: dict[str, Any] = {"detect": "always"}
    for name, value in columns_and_settings.items():
        if isinstance(value, type) and issubclass(value, Aggregator):
            columns[name] = value()
        elif isinstance(value, Aggregator):
            columns[name] = value
        else:
            settings[name] = value
    if settings.get("outdir"):
        raise UsageError("summarize() returns its rows; to store them, use `mr summarize -o DIR`")
    _add_formulas(columns, computed, _listed(by) + (["period"] if every else []))
    question = Question.of(
        columns,
        by=_listed(by),
        every=every,
        extract=_listed(extract),
        top=top,
        per=_listed(per),
        having=_listed(having),
        fill=fill,
    )
    zone = settings.get("tz") or os.environ.get("MR_TZ") or str(TZ.default)
    since, until = settings.get("since"), settings.get("until")
    answer = Answer(question, zone, since, until, sort=sort, reverse=reverse)
    result = question.job().run(indir=paths, **settings)
    return result._with_rows(answer.arranged(list(result._marked_rows())))


def _listed(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _add_formulas(columns: "Columns", formulas: Mapping[str, str], keys: Sequence[str]) -> None:
    from mr_explore.columns import Formula

    def refuse(spec: str) -> Aggregator:
        raise UsageError(f"give {spec} as an argument of its own, and use its name in the formula")

    for name, text in formulas.items():
        if name in (*keys, *columns):
            raise UsageError(f"the name {name!r} is taken; give the computed column another")
        columns[name] = Formula.parse(text, [*keys, *columns], (), refuse)
