"""The inner loops, generated once for each schema so that a record costs only what it needs.

No text of the user's goes into the source: fields appear only as checked attribute names.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

from mrcore.errors import GENERATED_FILE
from mrcore.model.components import Component, is_passthrough
from mrcore.model.field_types import Verbatim
from mrcore.model.records import MISSING, Record, Schema, attribute_names, record_class
from mrcore.streaming.emitting import Emitter, checked_types
from mrcore.streaming.plan import BoundMapper, BoundReducer

# The texts of the counts that mappers emit most, which are then also hashed only once.
_SMALL_NUMBERS = tuple(map(str, range(1000)))

# Exactly one entry is appended for each record, so an entry's index tells where it came from.
# The usual results are handled in line: the output record, None, and a tuple.
_MAP_LOOP = """
def function(records, outputs, add_rows, on_error):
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
            elif type(result) is tuple and len(result) == {width}:
                {values} = result
                if not isinstance(v0, Record):
                    outputs.append({row})
                    continue
            if not add_rows(result):
                return
        except (Exception, SystemExit) as error:
            on_error(len(outputs), error)
            outputs.append(None)
"""


def schema_of(component: Component, bound_fields: tuple[str, ...]) -> Schema:
    """Return a component's input schema. It is not in the plan, since a lambda cannot be."""
    return Schema(bound_fields if component.fields is None else component.fields)


def copied_fields(bound: BoundMapper | BoundReducer) -> list[int] | None:
    """Return the input positions that make up the output, if the component need not be called."""
    if isinstance(bound, BoundMapper):
        schema = schema_of(bound.mapper, bound.fields)
        only_copies = is_passthrough(bound.mapper.process)
    else:
        schema = schema_of(bound.reducer, bound.fields)
        only_copies = is_passthrough(bound.reducer.reduce)
    if not only_copies or schema.converters or checked_types(bound):
        return None
    positions = {name: position for position, name in enumerate(schema.names)}
    if not all(name in positions for name in bound.emits):
        return None
    return [positions[name] for name in bound.emits]


def map_loop(bound: BoundMapper, emitter: Emitter, *, bare_keys: bool) -> Callable[..., None]:
    """Make the loop that calls a mapper, and appends to `outputs` what each record gave.

    A record is a tuple of its fields' texts, or the text of a lone field. With `bare_keys`, the
    row (key, 1) is given as its key alone, which is quicker to count. `add_rows` appends any
    unusual result, such as a list, and returns whether to go on.
    """
    schema = schema_of(bound.mapper, bound.fields)
    scope: dict[str, Any] = {
        "process": bound.mapper.process,
        "Record": Record,
        "Input": record_class(schema.names),
        "Output": record_class(bound.emits),
        "ONE": 1,
        "SMALL": _SMALL_NUMBERS,
    }
    for i, write in enumerate(emitter.writers):
        scope[f"write_v{i}"] = write

    cells = [f"c{i}" for i in range(len(schema.names))]
    values = [f"v{i}" for i in range(len(bound.emits))]
    kinds = [emitter.types.get(field, "") for field in bound.emits]
    row = f"({', '.join(map(_text_expression, values, kinds))},)"
    if bare_keys and kinds in (["", ""], ["", "int"], ["", "number"]):
        row = f"v0 if v1 is ONE and type(v0) is str and v0 else {row}"
    slots = attribute_names(bound.emits)
    source = _MAP_LOOP.format(
        cells=", ".join(cells) or "_",
        assign=_assignments(schema, cells, scope),
        load="; ".join(f"v{i} = output.{slot}" for i, slot in enumerate(slots)),
        values=f"{', '.join(values)},",
        row=row,
        width=len(values),
    )
    return _define(source, scope)


def record_reader(schema: Schema, positions: Sequence[int]) -> Callable[[Sequence[str]], Record]:
    """Make the function from a row to a reducer's record, whose fields are at `positions`."""
    scope: dict[str, Any] = {"Input": record_class(schema.names)}
    assign = _assignments(schema, [f"row[{position}]" for position in positions], scope)
    body = f"record = Input(); {assign}; record._mr_row = row; return record"
    return _define(f"def function(row): {body}", scope)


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


def _assignments(schema: Schema, texts: Sequence[str], scope: dict[str, Any]) -> str:
    """Return statements that fill `record` from these expressions, and put converters in scope."""
    statements = ["pass"]
    slots = attribute_names(schema.names)
    for i, (name, slot, value) in enumerate(zip(schema.names, slots, texts, strict=True)):
        if schema.converters.get(name) is Verbatim:
            scope[f"convert{i}"] = Verbatim
            value = f"convert{i}({value})"
        elif name in schema.converters:
            scope[f"convert{i}"] = schema.converters[name]
            value = f"None if (text := {value}) in {MISSING} else convert{i}(text)"
        statements.append(f"record.{slot} = {value}")
    return "; ".join(statements)


def _text_expression(name: str, kind: str) -> str:
    """Return an expression for the text of a variable. A `str` or an `int` costs no call."""
    text = f"'' if {name} is None else write_{name}({name})"
    if kind in ("", "int", "number"):
        digits = f"SMALL[{name}] if 0 <= {name} < {len(_SMALL_NUMBERS)} else str({name})"
        text = f"'1' if {name} is ONE else ({digits}) if type({name}) is int else {text}"
    return f"({text})" if kind else f"({name} if type({name}) is str else {text})"


def _define(source: str, scope: dict[str, Any]) -> Callable[..., Any]:
    """Run source that defines `function`, with `scope` as its globals, and return the function."""
    exec(_compiled(source), scope)
    function: Callable[..., Any] = scope["function"]
    return function


@lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    return compile(source, GENERATED_FILE, "exec")
