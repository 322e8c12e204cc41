"""Binding: match the fields that components declare with those that their input has."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from mrcore.components import Component, Mapper, Reducer, is_combinable
from mrcore.errors import MRError, UsageError, unknown, user_traceback
from mrcore.importer import Format
from mrcore.records import Names, Schema, checked_names, unique_names
from mrcore.stages.declaration import Stage, Unchanged, instance_of
from mrcore.stages.plan import Layout, Plan, Reduction, Source, Step
from mrcore.stages.shipping import copy_of


class Feed(NamedTuple):
    """Input of one layout for the first stage, and the mapper that replaces the stage's, if any."""

    layout: Layout
    mapper: Mapper | type[Mapper] | None = None
    input: int = 0
    # Makes the importer that wrote a dataset, should its derived fields be wanted.
    origin: Callable[[], Format | None] | None = None


def bind_job(stages: Sequence[Stage], feeds: Sequence[Feed], reducers: int) -> Plan:
    steps: list[Step] = []
    for stage in stages:
        following: Stage | None = stage
        while following is not None:
            partitions = reducers if following is stage else 1
            steps.append(_bind_stage(len(steps) + 1, following, feeds, partitions))
            feeds = [Feed(Layout(steps[-1].emits))]
            reduction = steps[-1].reduction
            final = reduction.reducer.final if reduction else None
            following = None if final is None else Stage(None, final)
    return tuple(steps)


def _bind_stage(number: int, stage: Stage, feeds: Sequence[Feed], partitions: int) -> Step:
    sources = tuple(_bind_mapper(feed.mapper or stage.mapper or Unchanged, feed) for feed in feeds)
    if stage.reducer is None:
        return Step(number, sources, _common_names(sources), None)

    reducer = copy_of(instance_of(Reducer, stage.reducer))
    reducer.upstream = tuple(
        _common_names([source for source in sources if source.input == position])
        for position in sorted({source.input for source in sources})
    )
    mapped = _tagged_names(sources, reducer) if reducer.tagged else _common_names(sources)
    # A copy of an empty input with no names is as wide as the reducer likes.
    void = not any(source.layout.names or source.mapper.fields for source in sources)
    fields, emits = _call_bind(reducer, Names(mapped, named=not void))
    if void:
        keys = Names(named=False).span(0, reducer.key_fields)[len(fields) :]
        viewed = (name for view in reducer.views or () for name in view)
        mapped = tuple(dict.fromkeys([*fields, *keys, *viewed])) or mapped
    _check_reducer(reducer, fields, mapped)
    partitions = partitions if reducer.key_fields else 1
    return Step(number, sources, mapped, Reduction(reducer, fields, emits, partitions))


def _call_bind(component: Component, names: Names) -> tuple[tuple[str, ...], tuple[str, ...]]:
    owner = type(component).__name__
    try:
        emits = component.bind(names)
    except UsageError as error:
        raise UsageError(f"{owner}: {error}") from None
    except Exception as error:
        raise MRError(f"{owner}.bind() failed:\n{user_traceback(error)}") from error
    declared = (names or ("field0",)) if component.fields is None else component.fields
    fields = Schema(declared, f"{owner}.fields").names
    emits = next(given for given in (emits, component.emits, fields) if given is not None)
    if not emits:
        raise UsageError(f"{owner} emits no fields; name them in `emits`")
    return fields, checked_names(emits, f"{owner}.emits")


def _bind_mapper(declared: Mapper | type[Mapper], feed: Feed) -> Source:
    mapper, layout = copy_of(instance_of(Mapper, declared)), feed.layout
    origin = cache(feed.origin or (lambda: layout.format))
    names = Names(layout.names, layout.named, lambda: _derived(origin(), layout))
    fields, emits = _call_bind(mapper, names)

    by_name = layout.named or all(re.fullmatch("field[0-9]+", field) for field in fields)
    columns: Sequence[int | str] = range(len(fields))
    if by_name:
        try:
            columns = [
                field if field not in names and field in names.derived else names.position(field)
                for field in fields
            ]
        except UsageError as error:
            raise UsageError(f"{type(mapper).__name__}: {error}") from None
    if any(isinstance(column, str) for column in columns):
        layout = layout._replace(format=origin())
    warns = not layout.named and (mapper.fields is None or not by_name)
    return Source(layout, mapper, fields, tuple(columns), emits, feed.input, warns)


def _derived(format: Format | None, layout: Layout) -> tuple[str, ...]:
    return tuple(format.derived(layout.names)) if format else ()


def _common_names(sources: Sequence[Source]) -> tuple[str, ...]:
    """Inputs line up by position, under the names of the widest."""
    widest = max((source.emits for source in sources), key=len)
    for source in sources:
        if name := _misplaced(source.emits, widest):
            raise UsageError(
                f"the inputs' mappers emit {name!r} at different positions:"
                f" ({', '.join(widest)}) and ({', '.join(source.emits)}). Give them one order."
            )
    return widest


def _tagged_names(sources: Sequence[Source], reducer: Reducer) -> tuple[str, ...]:
    keys = reducer.key_fields
    if any(len(source.emits) < keys for source in sources):
        raise UsageError(f"{type(reducer).__name__} needs {keys} key fields from every input")
    widest = max((source.emits for source in sources), key=len)
    tag, *rest = unique_names(("input", *reducer.upstream[0][:keys], *widest[keys:]))
    return (*rest[:keys], tag, *rest[keys:])


def _misplaced(names: Sequence[str], upstream: Sequence[str]) -> str | None:
    positions = {name: position for position, name in enumerate(upstream)}
    return next((name for i, name in enumerate(names) if positions.get(name, i) != i), None)


def _check_reducer(reducer: Reducer, fields: tuple[str, ...], mapped: tuple[str, ...]) -> None:
    owner, offered = type(reducer).__name__, f"the mapper emits ({', '.join(mapped)})"
    if len(fields) > len(mapped):
        raise UsageError(f"{owner} declares {len(fields)} fields, but {offered}")
    if name := _misplaced(fields, mapped):
        raise UsageError(
            f"{owner} declares {name!r} as field {fields.index(name)}, but {offered}."
            " A reducer's fields bind by position."
        )
    if not isinstance(reducer.key_fields, int) or not 0 <= reducer.key_fields <= len(mapped):
        raise UsageError(f"{owner}.key_fields is {reducer.key_fields!r}, but {offered}")
    for name in checked_names(reducer.order, f"{owner}.order"):
        if name not in fields and name.removeprefix("-") not in fields:
            raise UsageError(f"{owner}.order: {unknown('field', name.removeprefix('-'), fields)}")
    if reducer.views is not None and not is_combinable(reducer):
        raise UsageError(f"{owner} has `views`, which only `add` can take, not `reduce`")
    for view in reducer.views or ():
        for name in Schema(view, f"{owner}.views").names:
            if name not in mapped:
                raise UsageError(f"{owner}: {unknown('field', name, mapped)}")
