"""Find the few of many patterns that may match a text, by the plain words that each requires."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import ascii_lowercase

_GRAM = 3

# One ASCII character that stands for itself, or for itself in either case, as `[Bb]` does.
_LETTER = r"""[ !"#%&',\-/0-9:;<=>@A-Z_`a-z~]|\\[ -/:-@\[-`{-~]"""
_EITHER_CASE = "|".join(rf"\[{c.upper()}{c}\]|\[{c}{c.upper()}\]" for c in ascii_lowercase)
_TOKEN = re.compile(
    rf"(?P<word>(?:{_LETTER}|{_EITHER_CASE})+)"
    r"|(?P<repeat>(?:[*+?]|\{[0-9]*,?[0-9]*\})[?+]?)"
    r"|(?P<group>\((?:\?[aims]*:|\?P<\w+>|(?!\?)))"
    r"|(?P<lookaround>\(\?<?[=!])"
    r"|\(\?[aims]+\)"
    # After these, as in `\x41` or `(?x)`, characters may not stand for themselves.
    r"|(?P<unknown>\(|\\[^dDsSwWbB])"
    r"|\[\^?\]?(?:\\.|[^\]\\])*\]|\\?.",
    re.DOTALL,
)
_ENCODED_LETTER = re.compile(r"\\(.)|\[(.).\]")
_OPTIONAL = re.compile(r"[*?]|\{0*[,}]")

# Words in lower case, of which a text that matches holds at least one.
Choice = frozenset[str]


class Prefilter:
    """An index of patterns by the words that a text must hold to match them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._choices = list(map(_choices, patterns))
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
        starts = self._words_by_start.keys() & _grams(text)
        words = {word for start in starts for word in self._words_by_start[start] if word in text}
        numbers = self._wordless.union(*(self._patterns_by_word.get(word, ()) for word in words))
        return (n for n in sorted(numbers) if not any(map(words.isdisjoint, self._choices[n])))


@lru_cache(maxsize=256)
def _grams(text: str) -> list[str]:
    """Return the pieces that a word in this text could start with. Several prefilters ask."""
    return [text[start : start + _GRAM] for start in range(len(text) - _GRAM + 1)]


def _choices(pattern: str) -> list[Choice]:
    """Return the choices of words that a pattern requires.

    What is not understood here requires nothing, which is always safe. The parser of `re` would
    understand more, but takes several times as long as all the rest of a small job.
    """
    tokens = list(_TOKEN.finditer(pattern))
    if any(token.lastgroup == "unknown" for token in tokens):
        return []
    return _choices_of_group(iter(tokens))


def _choices_of_group(tokens: Iterator[re.Match[str]]) -> list[Choice]:
    """Read up to the end of a group or of the pattern, and return the choices that it requires."""
    # For each branch, its items: a word, or the choices of anything else.
    branches: list[list[str | list[Choice]]] = [[]]
    for token in tokens:
        items = branches[-1]
        kind, text = token.lastgroup, token[0]
        if text == ")":
            break
        if text == "|":
            branches.append([])
        elif kind == "word":
            items.append(_ENCODED_LETTER.sub(lambda letter: letter[1] or letter[2], text).lower())
        elif kind == "group":
            items.append(_choices_of_group(tokens))
        elif kind == "lookaround":
            _choices_of_group(tokens)
            items.append([])
        elif kind == "repeat" and items and _OPTIONAL.match(text):
            items[-1] = items[-1][:-1] if isinstance(items[-1], str) else []
        else:
            items.append([])
    required = list(map(_choices_of_branch, branches))
    if len(required) == 1:
        return required[0]
    return [frozenset[str]().union(*map(_rarest, required))] if all(required) else []


def _choices_of_branch(items: list[str | list[Choice]]) -> list[Choice]:
    choices: list[Choice] = []
    for item in items:
        if not isinstance(item, str):
            choices += item
        elif len(item) >= _GRAM:
            choices.append(frozenset([item]))
    return choices


def _rarest(choices: list[Choice]) -> Choice:
    """Return the choice with the longest words, which the fewest texts are likely to hold."""
    if len(choices) == 1:
        return choices[0]
    return max(choices, key=lambda choice: min(map(len, choice)))
