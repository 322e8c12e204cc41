"""Reading lines that a server wrote from a template, in time linear in the line.

A template is literal text with slots in it. One cheap pattern reads ordinary lines. Other lines are
read a slot at a time, and a slot that has been read is never tried again.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from mr_importers.web.escapes import hide_escaped_quotes
from mrcore import Unparsable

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
        """A pattern for a slot's literal that does not match between the items of a list."""
        _, shape, literal, *_ = self.slots[index]
        if shape != LIST:
            return re.escape(literal)
        if literal in (",", ":"):
            return f"{literal}(?! )"
        return "(?<!,)(?! : )" * literal.startswith(" ") + re.escape(literal)

    def _anchor(self, index: int) -> tuple[str, int]:
        """A pattern for the typed neighbours that end a slot, and the first slot past them.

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
        """For each text that the one before it might run into, the index of that one."""
        rivals = {}
        safe_stops = ("", " ") if self.raw else ("", " ", '"', "\t")
        for index, slot in enumerate(self.slots):
            if slot.shape in _SPACED_SHAPES and slot.literal[:1] not in safe_stops:
                following = self._anchor(index)[1]
                if following < len(self.slots) and self.slots[following].shape in _SPACED_SHAPES:
                    rivals[following] = index
        return rivals


def are_whole_fields(rest: str) -> bool:
    """Whether the end of a line is more fields, and not the remains of a damaged one."""
    return rest[0] in " \t" and '"' not in re.sub(r'(?<=[ \t=:])"[^"]*"(?![^ \t,;])', "", rest)
