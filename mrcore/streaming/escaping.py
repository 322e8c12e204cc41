"""Decide which fields a mapper or reducer gets in their escaped form. See model/true_text.py."""

from collections.abc import Sequence

from mrcore.model import true_text
from mrcore.model.components import Mapper, Reducer, is_passthrough
from mrcore.model.field_types import Verbatim
from mrcore.model.records import Schema
from mrcore.streaming.tally import Tally

_WARNING = (
    r"a value reached the job's code with its TABs and line ends as \t, \n and \r. For its true"
    " text, give the field the type mrcore.Verbatim in `fields`, and in `emits` to pass it on"
)


def keeps_marks(component: Mapper | Reducer) -> bool:
    """Return whether a component passes on marked texts: it only copies, or says that it can."""
    method = component.process if isinstance(component, Mapper) else component.reduce
    return is_passthrough(method) or true_text.gets_marked(component)


class Escaper:
    """Drops the marks from those of a component's input columns that it must get escaped.

    `names` are the columns, of which the component's `fields` are the first.
    """

    def __init__(self, component: Mapper | Reducer, names: Sequence[str], tally: Tally) -> None:
        declared = Schema(component.fields or ())
        converters = {
            position: declared.converters[name]
            for position, name in enumerate(declared.names)
            if name in declared.converters
        }
        for view in getattr(component, "views", None) or ():
            for name, convert in Schema(view).converters.items():
                if name in names and convert is Verbatim:
                    converters[names.index(name)] = convert

        positions = set(range(len(names)))
        if keeps_marks(component):
            # Of such a component, only converters and any code that it wraps are the job's own.
            wrapped = getattr(component, "_mr_escaped_fields", ())
            positions = {i for i in positions if i in converters or names[i] in wrapped}
        self.positions = sorted(i for i in positions if converters.get(i) is not Verbatim)
        is_declared = range(len(declared.names) or len(names))
        self._warned_of = {i for i in self.positions if i in is_declared and i not in converters}
        if getattr(component, "_mr_expects_escapes", False):
            self._warned_of.clear()
        self._tally = tally

    def column(self, position: int, texts: Sequence[str]) -> list[str]:
        """Return the column at one of `positions`, escaped."""
        if position in self._warned_of and true_text.any_marked(texts):
            self._tally.warn(_WARNING)
        return list(map(true_text.escaped, texts))

    def row(self, row: tuple[str, ...]) -> tuple[str, ...]:
        cells = list(row)
        for position in self.positions:
            while true_text.any_marked([cells[position]]):
                (cells[position],) = self.column(position, [cells[position]])
        return tuple(cells)

    def would_change(self, block: bytes, rows: Sequence[Sequence[str]]) -> bool:
        """Return whether any of these rows, which make up `block`, must go through `row`."""
        if not (self.positions and true_text.has_marks(block)):
            return False
        return true_text.any_marked(row[position] for row in rows for position in self.positions)
