"""Reading lines that a server wrote from a template, in time linear in the line.

A template is literal text with slots in it. One cheap pattern reads ordinary lines. Other lines are
read a slot at a time, and a slot that has been read is never tried again.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from mr_importers.columns import column_names
from mr_importers.escapes import hide_escaped_quotes
from mr_importers.web.vocabulary import with_stand_ins
from mrcore import Unparsable, UsageError

# A slot's shape is one of these three, or a pattern of bounded length with no group.
WORD = "word"
LIST = "list"  # words joined by ", " or " : "
TEXT = "text"
_OPEN_SHAPES = (WORD, LIST, TEXT)
_SPACED_SHAPES = (LIST, TEXT)

STATUS = r"\d\d\d|-"
INTEGER = r"\d{1,20}|-"
DECIMAL = r"\d{1,20}(?:\.\d{1,9})?|-"
PORT = r"\d{1,5}|-|"

_FLAGS = re.ASCII | re.DOTALL
_LIST_HEAD = r"(?:[^ ]*, |[^ ]+ : ){0,1000}"
_WORD_END = r"(?![^ ])"

_JOINED_NAMES = {
    "uri_path_query_string": "uri",
    "uri_path_is_args_query_string": "uri",
    "http_host_uri": "host_uri",
    "vhost_uri": "host_uri",
}


class Slot(NamedTuple):
    """A field of a template, and the literal text that follows it."""

    name: str
    shape: str
    literal: str = ""
    # Whether the server writes a dash when it has no value, or logs it only on a condition.
    dashed: bool = False
    # Takes off what the server wrote that is not part of the value.
    tidy: Callable[[str], str] | None = None


class _Step(NamedTuple):
    """How `scan` reads one slot."""

    match: Callable[[str, int], re.Match[str] | None]
    # What ends the text before this one. Found a second time, it makes the line ambiguous.
    rival_end: re.Pattern[str] | None


class Template:
    """`lead` is the text before the first slot. With `raw`, quotes in values are not escaped."""

    def __init__(self, lead: str, slots: Iterable[Slot], raw: bool = False) -> None:
        self.lead = lead
        self.raw = raw
        self.slots: list[Slot] = []
        before = lead
        for slot in slots:
            quoted = before.endswith('"') and slot.literal.startswith('"')
            free = quoted and slot.shape in _OPEN_SHAPES
            self.slots.append(slot._replace(shape=TEXT) if free else slot)
            before = slot.literal
        self.names = tuple(slot.name for slot in self.slots)

    @cached_property
    def ordinary(self) -> re.Pattern[str]:
        """Matches most lines that have no backslash, and agrees with `scan` on them.

        No slot can hold the character that ends it, so there is nothing to backtrack into.
        """
        return re.compile(self.pattern, _FLAGS)

    @cached_property
    def pattern(self) -> str:
        """The text of `ordinary`, which has a group for each slot."""
        pieces = [re.escape(self.lead)]
        rivals = self._rivals()
        for index, (_, shape, literal, *_) in enumerate(self.slots):
            stops = {literal[:1], '"' if shape == TEXT else " "}
            if index in rivals:
                stops.add(self.slots[rivals[index]].literal[0])
            body = f"[^{re.escape(''.join(sorted(stops)))}]*" if shape in _OPEN_SHAPES else shape
            pieces.append(f"({body}){self._ending(index)}")
        return "".join(pieces)

    def scan(self, line: str) -> tuple[list[str], str]:
        """Give the slots' texts and what follows them, with its escaped quotes hidden."""
        plain = line if self.raw else hide_escaped_quotes(line)
        if not plain.startswith(self.lead):
            raise Unparsable(f"expected the line to start with {self.lead!r}")
        position = len(self.lead)
        values: list[str] = []
        text_end = 0
        for slot, step in zip(self.slots, self._steps, strict=True):
            match = step.match(plain, position)
            if not match:
                then = f" and then {slot.literal!r}" if slot.literal.strip() else ""
                raise Unparsable(f"expected {slot.name}{then} at column {position + 1}")
            end = match.end(1)
            if step.rival_end and step.rival_end.search(plain, text_end + 1, end):
                raise Unparsable(
                    f"an unescaped separator leaves it unclear where {slot.name} starts"
                )
            if slot.shape in _SPACED_SHAPES:
                text_end = end
            values.append(line[position:end])
            position = match.end()
        return values, plain[position:]

    @cached_property
    def _steps(self) -> list[_Step]:
        rivals = self._rivals()
        return [
            _Step(
                re.compile(self._step_pattern(index), _FLAGS).match,
                re.compile(self._anchor(rivals[index])[0], _FLAGS) if index in rivals else None,
            )
            for index in range(len(self.slots))
        ]

    def _step_pattern(self, index: int) -> str:
        """Return the pattern that reads one slot and its literal, from where the slot starts."""
        name, shape, literal, *_ = self.slots[index]
        after = re.escape(literal) or _WORD_END
        if shape not in _OPEN_SHAPES:
            return f"({shape}){after}"
        if literal.startswith("\t"):
            return rf"([^\t]*){after}"
        if shape == TEXT and literal.startswith('"') and not self.raw:
            return f'([^"]*){after}'
        if shape != TEXT and literal[:1] in ("", " "):
            return f"({_LIST_HEAD if shape == LIST else ''}[^ ]*){after}"
        anchor, stopped_at = self._anchor(index)
        if stopped_at == len(self.slots):
            anchor += r"\Z" if shape == TEXT else _WORD_END
        if shape == WORD:
            body = "[^ ]*?"
        elif self.raw:
            body = ".*?"
        else:
            # Apache writes an empty user name as two quotes.
            body = '""|[^"]*?' if name == "user_id" else '[^"]*?'
        return f"({body})(?={anchor}){re.escape(literal)}"

    def _ending(self, index: int) -> str:
        """Return a pattern for a slot's literal that does not match between the items of a list."""
        _, shape, literal, *_ = self.slots[index]
        if shape != LIST:
            return re.escape(literal)
        if literal in (",", ":"):
            return f"{literal}(?! )"
        if literal.startswith(" "):
            return "(?<!,)(?! : )" + re.escape(literal)
        return re.escape(literal)

    def _anchor(self, index: int) -> tuple[str, int]:
        """Return a pattern for the typed neighbours that end a slot, and the first slot past them.

        It is tried wherever the slot's literal might start, so it takes in only shapes that are
        bounded or cannot run over that place.
        """
        anchor = self._ending(index)
        stop = self.slots[index].literal[:1]
        for following in range(index + 1, len(self.slots)):
            _, shape, literal, *_ = self.slots[following]
            if shape not in _OPEN_SHAPES:
                anchor += f"(?:{shape}){re.escape(literal)}"
            elif shape == WORD and stop in (" ", literal[:1]) and literal[:1] in (stop, '"', ""):
                anchor += f'[^ "{re.escape(stop)}]*{re.escape(literal)}'
            else:
                return anchor, following
        return anchor, len(self.slots)

    def _rivals(self) -> dict[int, int]:
        """Map each text slot that the one before it might run into to the index of that one."""
        rivals = {}
        safe_stops = ("", " ") if self.raw else ("", " ", '"', "\t")
        for index, slot in enumerate(self.slots):
            if slot.shape in _SPACED_SHAPES and slot.literal[:1] not in safe_stops:
                following = self._anchor(index)[1]
                if following < len(self.slots) and self.slots[following].shape in _SPACED_SHAPES:
                    rivals[following] = index
        return rivals


def are_whole_fields(rest: str) -> bool:
    """Return whether the end of a line is more fields, and not the remains of a damaged one."""
    return rest[0] in " \t" and '"' not in re.sub(r'(?<=[ \t=:])"[^"]*"(?![^ \t,;])', "", rest)


def build_template(parts: Iterable[str | Slot], raw: bool = False) -> Template:
    """Make a template from the literal texts and the fields of a log format, in their order."""
    lead = ""
    slots: list[Slot] = []
    for part in parts:
        if isinstance(part, Slot):
            if slots and not slots[-1].literal:
                # Nothing says where one ends and the other starts, so they are one field.
                tidy = _without_dash if part.dashed and part.name == "query_string" else None
                part = Slot(f"{slots.pop().name}_{part.name}", TEXT, part.literal, tidy=tidy)
            slots.append(part)
        elif "\n" in part:
            raise UsageError("the log format holds a line break; a record must be one line")
        elif slots:
            slots[-1] = slots[-1]._replace(literal=slots[-1].literal + part)
        else:
            lead += part
    names = column_names(with_stand_ins([_JOINED_NAMES.get(s.name, s.name) for s in slots]))
    return Template(lead, (s._replace(name=n) for s, n in zip(slots, names, strict=True)), raw)


def _without_dash(uri: str) -> str:
    """Drop the dash in `/a-`, which stands for the query that the request did not have."""
    return uri if "?" in uri else uri.removesuffix("-")


def repairs(template: Template) -> Callable[[Sequence[str]], Sequence[str]] | None:
    """Return the function that turns the slots' texts into a record, or None if they are one."""
    slots = template.slots
    tidied = [(index, slot.tidy) for index, slot in enumerate(slots) if slot.tidy]
    # In `%400r %r`, the field `request` is whichever of the two was logged.
    spares = [
        (index, spare)
        for index, slot in enumerate(slots)
        for spare, other in enumerate(slots)
        if slot.dashed and re.fullmatch(rf"{slot.name}_\d+", other.name)
    ]

    def repair(texts: Sequence[str]) -> Sequence[str]:
        values = list(texts)
        for index, tidy in tidied:
            values[index] = tidy(values[index])
        for index, spare in spares:
            if values[index] == "-":
                values[index] = values[spare]
        return values

    return repair if tidied or spares else None
