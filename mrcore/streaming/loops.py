"""Code generated once per schema, so that a record costs only what its fields need."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

from mrcore.components import Component, is_passthrough
from mrcore.errors import GENERATED_FILE
from mrcore.importer import Derived
from mrcore.records import MISSING, Record, Schema, attribute_names, record_class
from mrcore.stages.plan import Source

# The texts of the counts that mappers emit most, which are then also hashed only once.
_SMALL = tuple(map(str, range(1000)))

# Exactly one entry is appended for each line, so an entry's index tells where it came from.
_MAP_LOOP = """
def function(lines, outputs):
    for line in lines:
        try:
            if {is_blank}:
                outputs.append(blank())
                continue
            {body}
        except (Exception, SystemExit) as error:
            outputs.append(failed(error))
"""
_CALL_MAPPER = """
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
    if is_passthrough(method) and not schema.converters and set(emits) <= set(schema.names):
        return [schema.names.index(name) for name in emits]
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


def stored_columns(source: Source, derived: Mapping[str, Derived]) -> list[int]:
    """The position of every stored field that the mapper reads, itself or through a derived one."""
    return [
        position
        for column in source.columns
        for position in (
            [column]
            if isinstance(column, int)
            else map(source.layout.names.index, derived[column].needs)
        )
    ]


def map_loop(
    source: Source,
    derived: Mapping[str, Derived],
    *,
    lone: bool,
    bare_keys: bool,
    **callbacks: Callable[..., Any],
) -> Callable[..., None]:
    """Make the loop that maps lines: lists of cells, or with `lone` the one cell in use of each.

    With `bare_keys`, it may give the row (key, 1) as its key alone, which is quicker to count.
    The callbacks are `blank`, `failed`, `several` and `crowded`.
    """
    schema = schema_of(source.mapper, source.fields)
    scope: dict[str, Any] = {**callbacks, "Record": Record, "process": source.mapper.process}
    scope.update(Input=record_class(schema.names), Output=record_class(source.emits))
    scope.update(ONE=1, SMALL=_SMALL)

    cell = "line" if lone else "line[{}]"
    values = []
    for i, column in enumerate(source.columns):
        if isinstance(column, int):
            values.append(cell.format(column))
        else:
            scope[f"derive{i}"] = derived[column].function
            needs = (cell.format(source.layout.names.index(n)) for n in derived[column].needs)
            values.append(_as_text(f"(value := derive{i}({', '.join(needs)}))", "value"))

    if (copied := copied_fields(source.mapper.process, schema, source.emits)) is not None:
        # The last cell is looked at so that a short line fails, though that cell is not copied.
        last = cell.format(max(stored_columns(source, derived), default=0))
        body = f"{last}; outputs.append(({', '.join(values[i] for i in copied)},))"
    else:
        slots = attribute_names(source.emits)
        names = [f"v{i}" for i in range(len(slots))]
        row = f"({', '.join(_as_text(name, name) for name in names)},)"
        if bare_keys and len(names) == 2:
            row = f"v0 if v1 is ONE and type(v0) is str and v0 else {row}"
        body = _CALL_MAPPER.strip().format(
            assign=_assignments(schema, values, scope),
            load="; ".join(f"v{i} = output.{slot}" for i, slot in enumerate(slots)),
            values=f"{', '.join(names)},",
            row=row,
            emits=len(slots),
        )
    never_blank = lone or source.layout.keeps_blank_lines
    is_blank = "False" if never_blank else "len(line) == 1 and not line[0]"
    return _define(_MAP_LOOP.format(is_blank=is_blank, body=body), scope)


def _as_text(expression: str, name: str) -> str:
    return (
        f"({name} if type({expression}) is str else '1' if {name} is ONE"
        f" else SMALL[{name}] if type({name}) is int and 0 <= {name} < {len(_SMALL)}"
        f" else '' if {name} is None else str({name}))"
    )


def projection(columns: Sequence[int]) -> Callable[[Iterable[bytes]], list[Any]]:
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
