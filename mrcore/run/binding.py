"""Binding: match the fields that components declare with those that their input has."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from mrcore.errors import MRError, UnknownField, UsageError, unknown, user_traceback
from mrcore.model.components import (
    Component,
    Mapper,
    Reducer,
    is_combinable,
    is_passthrough,
    name_of,
)
from mrcore.model.conditions import (
    Compound,
    Computed,
    Condition,
    FieldSearch,
    possible_fields,
    resolve,
    simple_parts,
)
from mrcore.model.declaration import Stage, Unchanged, instance_of
from mrcore.model.derived import TIME, Derived
from mrcore.model.expressions.comparisons import ORDERINGS, is_time
from mrcore.model.field_types import type_names
from mrcore.model.records import Names, Schema, checked_names, unique_names
from mrcore.run.absent_fields import ABSENT
from mrcore.run.catalog import Catalog
from mrcore.run.sources import Source
from mrcore.run.time_order import with_order_fields
from mrcore.shipping.serializing import copy_of
from mrcore.streaming.plan import (
    BoundMapper,
    BoundReducer,
    Derivation,
    Key,
    Layout,
    Plan,
    Predicate,
    Step,
    common_types,
)
from mrcore.wording import about

# Each costs one of the few counters that Hadoop allows a job.
_MOST_PARTS_WATCHED = 12


def bind_job(
    stages: Sequence[Stage],
    sources: Sequence[Source],
    reducers: int,
    catalog: Callable[..., Catalog] = Catalog,
    conditions: Sequence[Condition] = (),
) -> Plan:
    """Bind each stage to the fields of its input. `conditions` are on the job's input."""
    steps: list[Step] = []
    for declared in stages:
        stage: Stage | None = declared
        while stage is not None:
            by_input = _has_distinct_inputs(stage, sources)
            catalogs = [catalog(source, first=not steps) for source in sources]
            for own in catalogs:
                own.peers = [each for each in _peers(own, catalogs) if each is not own]
            mappers = tuple(
                _bind_mapper(
                    source.mapper or stage.mapper or Unchanged,
                    own,
                    _peers(own, catalogs),
                    conditions,
                    emitted_types(steps[-1]) if steps else source.types,
                    len(steps) + 1,
                    by_input,
                )
                for source, own in zip(sources, catalogs, strict=True)
            )
            # After the first stage, a position would depend on the number of reducers.
            if not steps and isinstance(stage.reducer, Reducer):
                mappers = with_order_fields(mappers, catalogs, stage.reducer)
            partitions = (declared.reducers or reducers) if stage is declared else 1
            steps.append(step := _bind_stage(len(steps) + 1, stage, mappers, partitions))
            sources, conditions = [Source(Layout(step.emits))], ()
            final = step.reduction.reducer.final if step.reduction else None
            stage = None if final is None else Stage(None, final)
    _check_emits_lines(steps)
    return tuple(steps)


def _check_emits_lines(steps: Sequence[Step]) -> None:
    """Refuse `emits_lines` on a component whose output is read again, or is not one field."""
    for step in steps:
        before_reducer = step.reduction and any(b.mapper.emits_lines is True for b in step.mappers)
        is_last_field = step is steps[-1] and len(step.emits) == 1
        if before_reducer or (step.emits_lines and not is_last_field):
            raise UsageError("`emits_lines` is for a job's last component, with one field")


def named_fields(
    mappers: Sequence[Mapper | type[Mapper] | None],
    conditions: Sequence[Condition],
    derived: Sequence[Derived],
) -> set[str]:
    """Return the fields that a job asks of its input by name, before that input is known."""
    named = _fields_of(conditions)
    named.update(need for field in derived for need in field.needs if isinstance(need, str))
    for declared in {id(mapper): mapper for mapper in mappers if mapper}.values():
        # Any name may be picked from an empty input. A mistake is for the real binding to report.
        mapper, names = copy_of(instance_of(Mapper, declared)), Names(named=False)
        with contextlib.suppress(MRError):
            fields = _call_bind(mapper, names)[0]
            # A mapper that names no field gets field0 all the same.
            named.update(field for field in fields if field != "field0")
        named.update(names._picked)
        for attribute in ("conditions", "watched"):
            named.update(_fields_of(_conditions(mapper, attribute)))
    return named


def _fields_of(conditions: Sequence[Condition]) -> set[str]:
    return {field for condition in conditions for field in possible_fields(condition)}


def _peers(own: Catalog, catalogs: Sequence[Catalog]) -> list[Catalog]:
    """Return the catalogs of the sources that are matched by name, this one among them."""
    if not own.source.union_by_name:
        return [own]
    return [each for each in catalogs if each.source.input == own.source.input]


def _has_distinct_inputs(stage: Stage, sources: Sequence[Source]) -> bool:
    """Return whether the inputs play different parts, as in a join, and are not just more files."""
    if len({source.input for source in sources}) < 2:
        return False
    return getattr(stage.reducer, "tagged", False) or any(source.mapper for source in sources)


def emitted_types(step: Step) -> dict[str, str]:
    """Return the types of a step's output, as far as they are declared or copied from its input."""
    types = step.reduction.types if step.reduction else common_types(step.mappers)
    return {name: "str" if kind == "verbatim" else kind for name, kind in types.items()}


def _copied_types(
    component: Component, copied: Sequence[str], emits: Sequence[str], upstream: Mapping[str, str]
) -> dict[str, str]:
    """Return the types of the `copied` fields. One with no converter has that of `upstream`."""
    converted = Schema(component.fields or ()).converters
    types = {name: kind for name, kind in upstream.items() if name not in converted}
    types |= type_names(component.fields)
    return {name: types[name] for name in types.keys() & copied & set(emits)}


def _bind_stage(
    number: int, stage: Stage, mappers: tuple[BoundMapper, ...], partitions: int
) -> Step:
    """Bind a stage's reducer, if it has one, to what its bound mappers emit."""
    if stage.reducer is None:
        return Step(number, mappers, _common_names(mappers), None)

    reducer = copy_of(instance_of(Reducer, stage.reducer))
    reducer.upstream = tuple(
        _common_names([bound for bound in mappers if bound.input == position])
        for position in sorted({bound.input for bound in mappers})
    )
    mapped = _tagged_names(mappers, reducer) if reducer.tagged else _common_names(mappers)
    # A copy of an empty input with no names is as wide as the reducer likes.
    void = not any(bound.layout.names or bound.mapper.fields for bound in mappers)
    fields, emits, declared_types = _call_bind(reducer, Names(mapped, named=not void))
    if void:
        keys = Names(named=False).span(0, reducer.key_fields)[len(fields) :]
        viewed = (name for view in reducer.views or () for name in view)
        mapped = tuple(dict.fromkeys([*fields, *keys, *viewed])) or mapped
    _check_reducer(reducer, fields, mapped)
    copied = fields if is_passthrough(reducer.reduce) else mapped[: reducer.key_fields]
    input_types = common_types(mappers)
    known = {
        **_copied_types(reducer, copied, emits, input_types),
        **reducer.result_types(input_types),
        **declared_types,
    }
    types = {name: kind for name, kind in known.items() if kind and name in emits}
    partitions = partitions if reducer.key_fields else 1
    reduction = BoundReducer(reducer, fields, emits, partitions, declared_types, types)
    return Step(number, mappers, mapped, reduction)


def _call_bind(
    component: Component, names: Names
) -> tuple[tuple[str, ...], tuple[str, ...], dict[str, str]]:
    """Run `bind`, and return the input names, the output names and the declared output types."""
    owner = name_of(component)
    try:
        emits = component.bind(names)
    except UnknownField as error:
        raise UnknownField(about(component, error), error.field) from None
    except UsageError as error:
        raise UsageError(about(component, error)) from None
    except Exception as error:
        raise MRError(f"{owner}.bind() failed:\n{user_traceback(error)}") from error
    declared = (names or ("field0",)) if component.fields is None else component.fields
    fields = Schema(declared, f"{owner}.fields").names
    emits = component.emits if emits is None else emits
    # With no `emits`, what was read as Json or Verbatim is written so too.
    kinds = type_names(declared).items()
    unpacked = {name: kind for name, kind in kinds if kind in ("json", "verbatim")}
    types = unpacked if emits is None else type_names(emits)
    emits = fields if emits is None else emits
    if not emits:
        raise UsageError(f"{owner} emits no fields; name them in `emits`")
    return fields, checked_names(emits, f"{owner}.emits"), types


def _bind_mapper(
    declared: Mapper | type[Mapper],
    catalog: Catalog,
    peers: Sequence[Catalog],
    conditions: Sequence[Condition],
    upstream_types: Mapping[str, str],
    stage: int,
    by_input: bool,
) -> BoundMapper:
    """Bind a mapper to one source: find where each of its fields and conditions comes from.

    `peers` are the catalogs of the sources that are read with it as one table.
    """
    mapper, layout = copy_of(instance_of(Mapper, declared)), catalog.source.layout
    all_stored = dict.fromkeys(name for peer in peers for name in peer.source.layout.names)
    named = any(peer.source.layout.named for peer in peers)
    names = Names(all_stored, named, cache(partial(_derived_names, peers)))
    names.hidden = layout.hidden
    derivations: dict[str, Derivation] = {}

    def key_of(field: str, prefers_stored: bool = True) -> Key:
        if len(peers) > 1 and any(peer.resolve(field, {}) is not None for peer in peers):
            key = catalog.resolve(field, derivations)
            if key is None:
                derivations[field] = ABSENT
            return field if key is None else key
        if (
            catalog.defines(field)
            or catalog.fills_in(field)
            or not (field in names and prefers_stored)
        ):
            key = catalog.resolve(field, derivations)
            if key is not None:
                return key
            if not names and not re.fullmatch("field[0-9]+", field):
                return 0  # The input is empty.
        if catalog.defines(field):
            raise _cannot_compute(field, catalog, names)
        try:
            return names.position(field)
        except UnknownField as error:
            if field == TIME:
                raise UnknownField(
                    f"--since and --until need {catalog.described(TIME)}", field
                ) from None
            raise UnknownField(about(mapper, error), field) from None

    def predicate(condition: Condition, filters: bool) -> Predicate:
        keys = tuple(key_of(field, field != TIME) for field in condition.fields)
        _refuse_date_for_seconds(condition, keys, derivations)
        if len(keys) == 1 and not isinstance(condition, FieldSearch):
            key = keys[0]
        else:
            # A predicate tests one column, so several are first computed into one.
            assert isinstance(condition, Compound)
            key = f"{condition} (condition)"
            field = Derived(key, condition.fields, condition.expression)
            derivations[key] = Derivation(partial(tuple, [field]), 0, keys, ())
            condition = Computed(str(condition), "=", "true")
        input = catalog.source.input if by_input else None
        return Predicate(condition, key, filters, stage, input, _suggestion(condition, catalog))

    try:
        fields, emits, declared_types = _call_bind(mapper, names)
        # On plain TSV, a declared `file` is a column like any other; a picked one is derived.
        unpicked = [f for f in fields if f not in names._picked and not catalog.defines(f)]
        by_name = named or all(re.fullmatch("field[0-9]+", field) for field in unpicked)
        keys = tuple(map(key_of, fields) if by_name else range(len(fields)))
        filtering = resolve([*conditions, *_conditions(mapper, "conditions")], names)
        watched = resolve(_conditions(mapper, "watched"), names)
        # A mistake in one part of an `or` gets a warning, though the other parts were met.
        parts = [part for each in (*filtering, *watched) for part in simple_parts(each)]
        watched += parts[:_MOST_PARTS_WATCHED]
        checks = (
            *(predicate(condition, True) for condition in filtering),
            *(predicate(condition, False) for condition in watched),
        )
    except UnknownField as error:
        cause = "" if error.field == TIME else catalog.lacking(error.field)
        raise UnknownField(f"{cause}\n{error}".lstrip(), error.field) from None
    stored = [f for f, key in zip(fields, keys, strict=True) if isinstance(key, int)]
    copied = stored if is_passthrough(mapper.process) else ()
    types = _copied_types(mapper, copied, emits, upstream_types) | declared_types
    warns = not layout.named and (mapper.fields is None or not by_name)
    input = catalog.source.input
    return BoundMapper(
        layout,
        mapper,
        fields,
        keys,
        emits,
        derivations,
        checks,
        input,
        warns,
        declared_types,
        types,
    )


def _derived_names(catalogs: Sequence[Catalog]) -> list[str]:
    """Return the fields that any of the sources derives, and that none stores."""
    stored = {name for catalog in catalogs for name in catalog.source.layout.names}
    derived = dict.fromkeys(name for catalog in catalogs for name in catalog.names())
    return [name for name in derived if name not in stored]


def _refuse_date_for_seconds(
    condition: Condition, keys: Sequence[Key], derivations: Mapping[str, Derivation]
) -> None:
    """Refuse to compare a date with a field that is the record's time as a number."""
    for part in simple_parts(condition) or [condition]:
        if part.operator not in ORDERINGS or not is_time(part.operand):
            continue
        derivation = derivations.get(str(keys[condition.fields.index(part.field)]))
        if not derivation or derivation.needs != (TIME,):
            continue
        if derivation.offer()[derivation.position].alias:
            raise UsageError(
                f"cannot use the condition {part}: {part.field} is in seconds since the epoch."
                f" Write instant{part.operator}{part.operand}"
            )


def _suggestion(condition: Condition, catalog: Catalog) -> str | None:
    """Return what was probably meant, if a condition looks like a mistake.

    A class of numbers such as `5xx` may be a value of a field that is derived from this one.
    """
    operand = condition.operand.lower()
    if condition.operator in ("=", "!=") and re.fullmatch("[0-9]+x+", operand):
        for field in catalog.derived_from(condition.field):
            # A plugin's function need not expect this made-up value.
            with contextlib.suppress(Exception):
                if field.function(operand.replace("x", "0")) == operand:
                    return f"{field.name}{condition.operator}{operand}"
    return condition.slip()


def _cannot_compute(field: str, catalog: Catalog, names: Names) -> UsageError:
    """Return the error for a job's own field that needs something which the input lacks."""
    field, need = catalog.missing_need(field)
    if not isinstance(need, str):
        return UsageError(f"{field} needs {catalog.described(need)}")
    if need == TIME:
        return UnknownField(f"{field} needs {catalog.described(need)}", need)
    others = [name for name in (*names, *names.derived) if not catalog.defines(name)]
    return UnknownField(unknown("field", need, others), need)


def _conditions(mapper: Mapper, attribute: str) -> list[Condition]:
    """Return the conditions in an attribute of a mapper, which may hold something else."""
    held = getattr(mapper, attribute, ())
    return (
        [each for each in held if isinstance(each, Condition)]
        if isinstance(held, list | tuple)
        else []
    )


def _common_names(mappers: Sequence[BoundMapper]) -> tuple[str, ...]:
    """Return the names that all the mappers emit. They line up by position, under the widest."""
    widest = max((bound.emits for bound in mappers), key=len)
    for bound in mappers:
        if name := _misplaced(bound.emits, widest):
            raise UsageError(
                f"the inputs' mappers emit {name!r} at different positions:"
                f" ({', '.join(widest)}) and ({', '.join(bound.emits)}). Give them one order."
            )
    return widest


def _tagged_names(mappers: Sequence[BoundMapper], reducer: Reducer) -> tuple[str, ...]:
    """Return the fields of a join's records: the keys, the input's number, and the rest."""
    keys = reducer.key_fields
    if any(len(bound.emits) < keys for bound in mappers):
        raise UsageError(f"{name_of(reducer)} needs {keys} key fields from every input")
    widest = max((bound.emits for bound in mappers), key=len)
    tag, *rest = unique_names(("input", *reducer.upstream[0][:keys], *widest[keys:]))
    return (*rest[:keys], tag, *rest[keys:])


def _misplaced(names: Sequence[str], upstream: Sequence[str]) -> str | None:
    """Return the first of the names that `upstream` has at another position."""
    positions = {name: position for position, name in enumerate(upstream)}
    return next((name for i, name in enumerate(names) if positions.get(name, i) != i), None)


def _check_reducer(reducer: Reducer, fields: tuple[str, ...], mapped: tuple[str, ...]) -> None:
    """Refuse a reducer whose declarations do not fit what the mappers emit."""
    owner, offered = name_of(reducer), f"the mapper emits ({', '.join(mapped)})"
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
