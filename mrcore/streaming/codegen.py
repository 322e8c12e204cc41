"""Code generated once per schema, so that a record costs only what its fields need."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

from mrcore.errors import GENERATED_FILE
from mrcore.model.components import Component, Mapper, is_passthrough
from mrcore.model.field_types import Json
from mrcore.model.records import MISSING, Record, Schema, attribute_names, record_class
from mrcore.streaming.emitting import declared_types, writers

# The texts of the counts that mappers emit most, which are then also hashed only once.
_SMALL = tuple(map(str, range(1000)))

# Exactly one entry is appended for each record, so an entry's index tells where it came from.
_MAP_LOOP = """
def function(records, outputs):
    for {cells} in records:
        try:
            record = Input()
            {assign}
            output = Output()
            result = process(record, output)
            if result is output:
                try:
                    {load}
                except AttributeError:
                    pass
                else:
                    outputs.append({row})
                    continue
            elif result is None:
                outputs.append(None)
                continue
            elif type(result) is tuple and len(result) == {emits}:
                {values} = result
                if not isinstance(v0, Record):
                    outputs.append({row})
                    continue
            outputs.append(several(result))
            if crowded():
                return
        except (Exception, SystemExit) as error:
            outputs.append(failed(error))
"""


@lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    return compile(source, GENERATED_FILE, "exec")


def _define(source: str, scope: dict[str, Any]) -> Callable[..., Any]:
    exec(_compiled(source), scope)
    function: Callable[..., Any] = scope["function"]
    return function


def schema_of(component: Component, bound: tuple[str, ...]) -> Schema:
    return Schema(bound if component.fields is None else component.fields)


def copied_fields(
    method: Callable[..., Any], schema: Schema, emits: Sequence[str]
) -> list[int] | None:
    """The positions in `schema` that make up the output, if `method` need not be called."""
    converts = schema.converters or declared_types(getattr(method, "__self__", None))
    if is_passthrough(method) and not converts and set(emits) <= set(schema.names):
        positions = {name: position for position, name in enumerate(schema.names)}
        return [positions[name] for name in emits]
    return None


def _assignments(schema: Schema, values: Sequence[str], scope: dict[str, Any]) -> str:
    statements = ["pass"]
    slots = attribute_names(schema.names)
    for i, (name, slot, value) in enumerate(zip(schema.names, slots, values, strict=True)):
        if name in schema.converters:
            scope[f"convert{i}"] = schema.converters[name]
            value = f"None if (text := {value}) in {MISSING} else convert{i}(text)"
        statements.append(f"record.{slot} = {value}")
    return "; ".join(statements)


def record_reader(schema: Schema, positions: Sequence[int]) -> Callable[[Sequence[str]], Record]:
    """Make the function from a row to a reducer's record."""
    scope: dict[str, Any] = {"Input": record_class(schema.names)}
    assign = _assignments(schema, [f"row[{position}]" for position in positions], scope)
    body = f"record = Input(); {assign}; record._mr_row = row; return record"
    return _define(f"def function(row): {body}", scope)


def key_reader(schema: Schema, keys: int) -> Callable[[Any], Any] | None:
    """Make the function from a key's texts to the key, if any field of it is Json."""
    packed = [
        i for i, name in enumerate(schema.names[:keys]) if schema.converters.get(name) is Json
    ]

    def read(key: Sequence[str]) -> tuple[Any, ...]:
        return tuple(Json(text or "null") if i in packed else text for i, text in enumerate(key))

    return None if not packed else read if keys > 1 else lambda text: read([text])[0]


def map_loop(
    mapper: Mapper,
    schema: Schema,
    emits: tuple[str, ...],
    *,
    bare_keys: bool,
    **callbacks: Callable[..., Any],
) -> Callable[..., None]:
    """Make the loop that maps records: tuples of the fields' texts, or the texts of a lone field.

    With `bare_keys`, it may give the row (key, 1) as its key alone, which is quicker to count.
    The callbacks are `failed`, `several` and `crowded`.
    """
    scope: dict[str, Any] = {**callbacks, "Record": Record, "process": mapper.process}
    scope.update(Input=record_class(schema.names), Output=record_class(emits), ONE=1, SMALL=_SMALL)
    cells, slots = [f"c{i}" for i in range(len(schema.names))], attribute_names(emits)
    names = [f"v{i}" for i in range(len(slots))]
    scope.update((f"write_v{i}", write) for i, write in enumerate(writers(mapper, emits)))
    kinds = [declared_types(mapper).get(field, "") for field in emits]
    row = f"({', '.join(map(_as_text, names, kinds))},)"
    if bare_keys and kinds in (["", ""], ["", "int"], ["", "number"]):
        row = f"v0 if v1 is ONE and type(v0) is str and v0 else {row}"
    source = _MAP_LOOP.format(
        cells=", ".join(cells) or "_",
        assign=_assignments(schema, cells, scope),
        load="; ".join(f"v{i} = output.{slot}" for i, slot in enumerate(slots)),
        values=f"{', '.join(names)},",
        row=row,
        emits=len(slots),
    )
    return _define(source, scope)


def _as_text(name: str, kind: str) -> str:
    text = f"'' if {name} is None else write_{name}({name})"
    if kind in ("", "int", "number"):
        small = f"SMALL[{name}] if 0 <= {name} < {len(_SMALL)} else str({name})"
        text = f"'1' if {name} is ONE else ({small}) if type({name}) is int else {text}"
    return f"({text})" if kind else f"({name} if type({name}) is str else {text})"


@lru_cache(maxsize=256)
def projection(columns: tuple[int, ...]) -> Callable[[Iterable[bytes]], list[Any]]:
    """Make the function from lines to the bytes of some columns: one column's, or a tuple.

    A line's last cell keeps its LF, and a line that is too short raises IndexError.
    """
    last = max(columns)
    split = f"line.split(b'\\t', {last + 1})" if last else "line.partition(b'\\t')"
    if len(columns) == 1:
        body = f"[{split}[{last}] for line in lines]"
    else:
        picked = ", ".join(f"cells[{column}]" for column in columns)
        body = f"[({picked}) for line in lines for cells in [{split}]]"
    return _define(f"def function(lines): return {body}", {})
