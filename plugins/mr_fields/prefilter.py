"""Find the few of many patterns that may match a text, by the plain words that each requires."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

_PARSER = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
_GRAM = 3

# Words in lower case, of which a text that matches holds at least one.
Choice = frozenset[str]


class Prefilter:
    """An index of patterns by the words that a text must hold to match them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._choices = [list(_choices(_PARSER.parse(pattern))) for pattern in patterns]
        self._wordless = {number for number, choices in enumerate(self._choices) if not choices}
        self._patterns_by_word: dict[str, list[int]] = defaultdict(list)
        self._words_by_start: dict[str, set[str]] = defaultdict(set)
        for number, choices in enumerate(self._choices):
            if not choices:
                continue
            for word in _rarest(choices):
                self._patterns_by_word[word].append(number)
            for word in frozenset[str]().union(*choices):
                self._words_by_start[word[:_GRAM]].add(word)

    def candidates(self, text: str) -> Iterable[int]:
        """Return in order the positions of the patterns that match, and of some that do not."""
        if not text.isascii():  # Other letters can equal ASCII ones when case is ignored.
            return range(len(self._choices))
        text = text.lower()
        starts = self._words_by_start.keys() & re.findall(f"(?s)(?=(.{{{_GRAM}}}))", text)
        words = {word for start in starts for word in self._words_by_start[start] if word in text}
        numbers = self._wordless.union(*(self._patterns_by_word.get(word, ()) for word in words))
        return (n for n in sorted(numbers) if not any(map(words.isdisjoint, self._choices[n])))


def _choices(parsed: Any) -> Iterator[Choice]:
    """Yield the choices of words that a parsed pattern requires.

    What is not understood here requires nothing, which is always safe.
    """
    word = ""
    items: list[tuple[Any, Any]] = [*parsed, (None, None)]
    for operation, argument in items:
        if letter := _letter(operation, argument):
            word += letter
            continue
        if len(word) >= _GRAM:
            yield frozenset([word])
        word = ""
        is_repeat = operation in (_PARSER.MAX_REPEAT, _PARSER.MIN_REPEAT)
        if operation is _PARSER.SUBPATTERN or (is_repeat and argument[0] > 0):
            yield from _choices(argument[-1])
        elif operation is _PARSER.BRANCH:
            branches = [list(_choices(branch)) for branch in argument[1]]
            if all(branches):
                yield frozenset[str]().union(*map(_rarest, branches))


def _letter(operation: Any, argument: Any) -> str:
    """Return the one ASCII character that `b` or `[Bb]` stands for, if any."""
    if operation is _PARSER.LITERAL:
        return chr(argument).lower() if argument < 128 else ""
    if operation is _PARSER.IN:
        letters = {_letter(*item) for item in argument}
        return letters.pop() if len(letters) == 1 else ""
    return ""


def _rarest(choices: list[Choice]) -> Choice:
    """Return the choice with the longest words, which the fewest texts are likely to hold."""
    return max(choices, key=lambda choice: min(map(len, choice)))
