"""Give a reducer that orders records in time what it needs: the exact time, and the position."""

from collections.abc import Mapping, Sequence

from mrcore.model.components import Reducer
from mrcore.model.derived import EXACT_TIME, TIME, WRAPPER_TIME, exact_time_of
from mrcore.run.absent_fields import ABSENT
from mrcore.run.catalog import Catalog
from mrcore.streaming.codegen import copied_fields
from mrcore.streaming.plan import POSITION, Argument, BoundMapper, Key

# The key of a field that is empty in this source.
_NO_TIME = "_no_time"


def holds_time(bound: BoundMapper, field: str) -> bool:
    """Return whether a mapper's field is the record's time, or what that is read from.

    The mapper's derivations must include the record's time, if its source has one.
    """
    if field not in bound.fields or TIME not in bound.derivations:
        return False
    key = bound.keys[bound.fields.index(field)]
    columns, shown = bound.layout.columns, len(bound.layout.names)
    needs = [
        need
        for need in bound.derivations[TIME].needs
        if isinstance(need, str) or (not isinstance(need, Argument) and need < shown)
    ]
    if key == "time" and _is_or_falls_back_on_time("time", bound):
        return True
    if WRAPPER_TIME in columns:
        # Where the record has no timestamp, the wrapper's stands in.
        either = (key, columns.index(WRAPPER_TIME))
        if any(bound.derivations[need].needs == either for need in needs if isinstance(need, str)):
            return True
    has_date = any(isinstance(need, int) and columns[need].lower() == "date" for need in needs)
    return needs == [key] or (field.lower() == "time" and key in needs and has_date)


def _is_or_falls_back_on_time(key: str, bound: BoundMapper) -> bool:
    """Return whether a derived field is the record's time, at least where a file lacks its own."""
    needs = bound.derivations[key].needs
    ways = [way for name, way in bound.derivations.items() if name in needs]
    return needs == (TIME,) or any(way.needs == (TIME,) for way in ways)


def with_order_fields(
    mappers: Sequence[BoundMapper], catalogs: Sequence[Catalog], reducer: Reducer | None
) -> tuple[BoundMapper, ...]:
    """Make mappers that only copy also emit the position, and the exact time of some fields.

    A reducer asks for this by naming, in `_mr_ordered_by`, the fields that it orders by.
    """
    asked = getattr(reducer, "_mr_ordered_by", ())
    is_possible = asked and all(bound.layout.names and copied_fields(bound) for bound in mappers)
    if not is_possible or len({bound.emits for bound in mappers}) > 1:
        return tuple(mappers)
    timed = list(map(_with_time, mappers, catalogs))
    added: list[dict[str, Key]] = [{POSITION: POSITION} for _ in mappers]
    for field in asked:
        if any(holds_time(bound, field) for bound in timed):
            for keys, bound in zip(added, timed, strict=True):
                keys[exact_time_of(field)] = EXACT_TIME if holds_time(bound, field) else _NO_TIME
    return tuple(
        _emitting(with_time if EXACT_TIME in keys.values() else bound, keys)
        for bound, with_time, keys in zip(mappers, timed, added, strict=True)
    )


def _with_time(bound: BoundMapper, catalog: Catalog) -> BoundMapper:
    """Return a mapper that can also compute the exact time, if its source has one."""
    derivations = dict(bound.derivations)
    is_derived = catalog.resolve(EXACT_TIME, derivations) == EXACT_TIME
    return bound._replace(derivations=derivations) if is_derived else bound


def _emitting(bound: BoundMapper, keys: Mapping[str, Key]) -> BoundMapper:
    """Return a mapper that also copies these fields, after its own."""
    keys = {name: key for name, key in keys.items() if name not in bound.emits}
    read = {name: key for name, key in keys.items() if name not in bound.fields}
    bound.mapper.fields = (*bound.fields, *read)
    absent = {_NO_TIME: ABSENT} if _NO_TIME in keys.values() else {}
    return bound._replace(
        fields=(*bound.fields, *read),
        keys=(*bound.keys, *read.values()),
        emits=(*bound.emits, *keys),
        derivations=bound.derivations | absent,
    )
