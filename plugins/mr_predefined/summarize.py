"""`mr summarize`: group and aggregate in one line, by way of an ordinary job."""

import os
import re
from collections.abc import Sequence
from typing import Any

import click

from mr_predefined.aggregating import AggregateReduce
from mr_predefined.mappers import FilterMap, PickMap
from mr_predefined.ranking import MaxReduce
from mr_predefined.totals import Count
from mrcore import Aggregator, Job, UsageError
from mrcore.cli import component, execute, job_options


@click.command()
@click.argument("aggregates", metavar="[NAME=AGGREGATOR]...", nargs=-1)
@click.option("--by", metavar="FIELD", multiple=True, help="Group by a field. May repeat.")
@click.option(
    "--where",
    metavar="CONDITION",
    multiple=True,
    help="FIELD=VALUE or FIELD~REGEX, or != and !~. May repeat; all must hold.",
)
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="The N highest by the first aggregator."
)
@job_options
def summarize(
    aggregates: Sequence[str],
    by: Sequence[str],
    where: Sequence[str],
    top: int | None,
    **settings: Any,
) -> None:
    """Group records and aggregate them; with no aggregator, count them.

    \b
    Examples:
      mr summarize -i logs --by path --top 10
      mr summarize -i logs --by day 'visitors=Distinct("ip")'
      mr summarize -i logs --by section --where status=200 \\
        'p95=Quantile("result_size", 0.95)' 'hits=Count()'
    """
    keys = list(dict.fromkeys(by))
    aggregators = _named(aggregates) or {"count": Count()}
    reducer = AggregateReduce(len(keys), **aggregators)
    if top:
        reducer.final = MaxReduce(top, overall=True, field=len(keys))
    needed = [*keys, *(name for each in aggregators.values() for name in each.fields)]
    # A count of everything needs no field, but a record must have one.
    fields: Sequence[int | str] = list(dict.fromkeys(needed)) or [0]
    mapper = FilterMap(*fields, where=where) if where else PickMap(*fields)
    execute(Job(mapper=mapper, reducer=reducer), table=True, **settings)


def _named(aggregates: Sequence[str]) -> dict[str, Aggregator]:
    named: dict[str, Aggregator] = {}
    for text in aggregates:
        if os.path.exists(text) and not text.isidentifier():
            raise UsageError(f"{text} is a path; to read several, repeat -i or quote a glob")
        match = re.fullmatch(r"([^=(]+?)\s*=(.*)", text, re.DOTALL)
        spec = match[2] if match else text
        aggregator = component(spec, "aggregator")
        name = match[1] if match else type(aggregator).__name__.lower()
        if name in (*named, "key_fields", "self"):
            raise UsageError(f"the name {name!r} is taken; give this one another: NAME={spec}")
        named[name] = aggregator
    return named
