"""The shape of a text: the text with a 0 for each digit.

A column of timestamps or messages has few shapes, so what follows from the shape is found once.
"""

from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any, TypeVar

# From a shape to where a value stands in the texts of that shape, or None if that varies.
Place = Callable[[str], slice | None]
_Read = TypeVar("_Read", bound=Callable[..., object])

_ZEROED = bytes.maketrans(b"123456789", b"000000000")


def shapes_of(texts: Sequence[str]) -> list[str]:
    """Return the shape of each text."""
    joined = _shape("\0".join(texts))
    first = joined.partition("\0")[0]
    is_even = len(joined) + 1 == (len(first) + 1) * len(texts)
    if is_even and joined + "\0" == (first + "\0") * len(texts):
        return [first] * len(texts)
    shapes = joined.split("\0")
    return shapes if len(shapes) == len(texts) else list(map(_shape, texts))


def _shape(text: str) -> str:
    return text.encode("utf-8", "surrogatepass").translate(_ZEROED).decode("utf-8", "surrogatepass")


def reads_at(place_in: Place) -> Callable[[_Read], _Read]:
    """Declare that a function's result can be cut from its text, wherever `place_in` finds it."""

    def declare(read: _Read) -> _Read:
        vars(read)["place_in"] = place_in
        return read

    return declare


def place_of(read: Callable[..., object]) -> Place | None:
    """Return what `reads_at` declared of a function, if anything."""
    return getattr(read, "place_in", None)


def cut_by_shape(
    texts: Sequence[str],
    place_in: Place,
    convert: Callable[[Any], object],
    otherwise: Callable[[str], object],
) -> list[Any]:
    """Convert the piece of each text that `place_in` finds in its shape.

    Where that gives None, the whole text goes to `otherwise`.
    """
    shapes = shapes_of(texts)
    known: dict[str, Any] = {shape: place_in(shape) for shape in set(shapes)}
    places = map(known.__getitem__, shapes)
    if all(known.values()):
        return list(map(convert, map(getitem, texts, places)))
    return [
        convert(text[place]) if place else otherwise(text)
        for text, place in zip(texts, places, strict=True)
    ]
