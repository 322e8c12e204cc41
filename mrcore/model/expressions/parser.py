"""Parse the language of conditions, `--let` and computed columns. Nothing is given to `eval`.

    expression  = either ["if" either "else" expression]
    either      = both {"or" both}
    both        = negation {"and" negation}
    negation    = "not" negation | comparison
    comparison  = sum [operator operand]
    sum         = product {("+" | "-") product}
    product     = atom {("*" | "/" | "//" | "%") atom}
    atom        = "-" atom | number | quoted text | call | field | "(" expression ")"

The one difference between a condition and a value: after `=` and `!=`, a bare word is text in a
condition, as in `method=GET`, and a field in a value.
"""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator

from mrcore.errors import UsageError, printable
from mrcore.model.derived import Derived
from mrcore.model.expressions.comparisons import ISO_TIME, ORDERINGS, QUOTED, make_test, unquoted
from mrcore.model.expressions.evaluation import FUNCTIONS, Expression, Node
from mrcore.model.numbers import DURATION, quantity

MOST_NESTING = 32
MOST_PARTS = 1000
_SHOWN_AROUND = 50

_NUMBER = rf"(?:{DURATION}|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{{1,3}})?)(?![\w.])"
_NAME = r"[@\w][\w.@]*"
# Before the input is known, `sc-status` and `cs(User-Agent)` in a condition are taken for names.
_ODD_NAME = rf"{_NAME}(?:-[^\W\d][\w.]*)*(?:\([\w-]+\))?"
_KEYWORD = r"(?i:and|or|not|if|else|in|is)(?![\w.])"
_AND, _OR = r"(?i:and)\b|&&", r"(?i:or)\b|\|\|"
_OPERATOR = r"!?=~|==|!=|<>|!~|[<>]=?|[=~]|(?i:is(?:\s+not)?|(?:not\s+)?(?:in|between|like))\b"
_SPELLINGS = {"==": "=", "<>": "!=", "=~": "~", "!=~": "!~"}
_CONSTANTS = {"true": True, "false": False}
_TESTS = ("test", "compare", "and", "or", "not")

# Takes the name and the whole text of a call, and returns the field that stands for it, or None.
CallHook = Callable[[str, str], str | None]


def parse_condition(text: str, names: Collection[str] | None = None) -> Expression:
    """Parse a condition. `names` are the fields of the input, if that is known."""
    parser = _Parser(text, True, names)
    return Expression(text, parser.checked_condition(parser.whole()), True)


def parse_value(text: str, on_call: CallHook | None = None) -> Expression:
    """Parse an expression that gives a value. `on_call` sees the calls of unknown functions."""
    return Expression(text, _Parser(text, False, None, on_call).whole(), False)


def parse_field(text: str) -> Derived:
    """Parse NAME=EXPR into a derived field."""
    named = re.fullmatch(r"(?s)\s*([^\W\d][\w.]*)\s*=(?!=)\s*(.*)", text)
    if not named:
        raise UsageError(f"--let takes NAME=EXPR, as in kb=result_size/1024, not {text!r}")
    expression = parse_value(named[2])
    return Derived(named[1], expression.fields, expression)


def pointing(text: str, position: int) -> str:
    """Return two lines for the end of a message: the text, and a caret under one place in it."""
    before, after = text[:position], text[position:]
    if len(before) > _SHOWN_AROUND:
        before = "..." + before[-_SHOWN_AROUND:]
    before = printable(before)
    return f"\n  {before}{printable(after, _SHOWN_AROUND)}\n  {' ' * len(before)}^"


class _Parser:
    """Reads one text from left to right, with a method for each rule of the grammar."""

    def __init__(
        self,
        text: str,
        is_condition: bool,
        names: Collection[str] | None,
        on_call: CallHook | None = None,
    ) -> None:
        self.text = text
        self.is_condition = is_condition
        self.names = names
        self.on_call = on_call
        # The end of what has been read.
        self.position = 0
        self._depth = 0
        self._parts = 0

    def whole(self) -> Node:
        tree = self._expression()
        if self._next < len(self.text):
            advice = ". Quote a value that has spaces or brackets" if self.is_condition else ""
            expected = '"and", "or"' if tree.kind in _TESTS else "an operator"
            raise self._error(f"expected {expected} or the end{advice}")
        return tree

    def checked_condition(self, node: Node) -> Node:
        """Return a node, after making sure that each of its parts compares something."""
        if node.kind in ("and", "or", "not"):
            for child in node.children:
                self.checked_condition(child)
        elif node.kind == "constant":
            raise self._error(
                "this value is compared with no field. For several values, write FIELD in A,B",
                node.start,
            )
        elif node.kind not in _TESTS:
            raise self._error(
                "write a condition as FIELD=VALUE or FIELD~REGEX, or with != !~ > >= < <=, or as"
                " FIELD in A,B or FIELD is missing",
                node.start,
            )
        return node

    @property
    def _next(self) -> int:
        """The position of the next character that is not a space."""
        position = self.position
        while self.text[position : position + 1].isspace():
            position += 1
        return position

    def _peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.DOTALL).match(self.text, self._next)

    def _take(self, pattern: str) -> str:
        """Read what matches a pattern, if that comes next. Return it, or an empty text."""
        match = self._peek(pattern)
        if not match:
            return ""
        self.position = match.end()
        return match[0]

    def _expect(self, pattern: str, described: str) -> str:
        found = self._take(pattern)
        if not found:
            raise self._error(f"expected {described}")
        return found

    def _error(self, reason: str, position: int | None = None) -> UsageError:
        what = "condition" if self.is_condition else "expression"
        place = pointing(self.text, self._next if position is None else position)
        return UsageError(f"cannot read the {what}: {reason}{place}")

    def _node(self, kind: str, value: object, start: int, *children: Node) -> Node:
        self._parts += 1
        if self._parts > MOST_PARTS:
            raise self._error(
                f"it has over {MOST_PARTS:,} parts. For many values, use FIELD in A,B"
            )
        return Node(kind, value, children, start, self.position)

    @contextlib.contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise self._error(f"it is nested over {MOST_NESTING} deep")
        yield
        self._depth -= 1

    def _expression(self) -> Node:
        start, value = self._next, self._either()
        if not self._take(r"(?i:if)\b"):
            return value
        condition = self._either()
        self._expect(r"(?i:else)\b", '"else"')
        with self._nested():
            return self._node("if", None, start, condition, value, self._expression())

    def _either(self) -> Node:
        return self._joined("or", _OR, self._both)

    def _both(self) -> Node:
        return self._joined("and", _AND, self._negation)

    def _joined(self, kind: str, separator: str, read_part: Callable[[], Node]) -> Node:
        start, parts = self._next, [read_part()]
        while self._take(separator):
            parts.append(read_part())
        return self._node(kind, None, start, *parts) if parts[1:] else parts[0]

    def _negation(self) -> Node:
        start = self._next
        if self._known_name() or not self._take(r"(?i:not)\b|!"):
            return self._comparison()
        with self._nested():
            return self._node("not", None, start, self._negation())

    def _comparison(self) -> Node:
        """Parse a sum, and any operator and operand that follow it."""
        start, left = self._next, self._sum()
        written = " ".join(self._take(_OPERATOR).lower().split())
        operator = _SPELLINGS.get(written, written)
        if not operator:
            return left
        if self._peek("[=~]") and operator[-1] in "=~":
            raise self._error("expected a value")
        if operator in ORDERINGS:
            return self._ordering(start, left, operator)
        if operator in ("=", "!="):
            return self._equality(start, left, operator)
        if operator.endswith("between"):
            low = self._ordering(start, left, ">=")
            self._expect(_AND, '"and", as in FIELD between 1 and 9')
            within = self._node("and", None, start, low, self._ordering(start, left, "<="))
            return within if operator == "between" else self._node("not", None, start, within)

        place = self._next
        if operator.startswith("is"):
            self._expect(r"(?i:missing|null|none|empty)\b", '"missing"')
            operand = "missing"
        elif operator.endswith("in"):
            operand = self._list()
        elif operator.endswith("like"):
            operand = _like_pattern(unquoted(self._value()))
            operator = "~" if operator == "like" else "!~"
        else:
            operand = unquoted(self._value())
        return self._test(start, left, operator, operand, place)

    def _test(self, start: int, left: Node, operator: str, operand: str, place: int) -> Node:
        if left.kind == "constant" and self.is_condition and operator not in ORDERINGS:
            raise self._error("put the field first. For a part of a text, write FIELD~REGEX", start)
        try:
            make_test(operator, operand)
        except (ValueError, UsageError) as error:
            raise self._error(str(error), place) from None
        return self._node("test", (operator, operand), start, left)

    def _ordering(self, start: int, left: Node, operator: str) -> Node:
        place = self._next
        constant = self._take(rf"{ISO_TIME}(?![\w.:-])|{QUOTED}")
        if constant:
            return self._test(start, left, operator, constant, place)
        right = self._sum()
        written = self.text[place : self.position]
        if re.fullmatch(rf"[+-]?{_NUMBER}", written):
            return self._test(start, left, operator, written, place)
        # Until the fields are known, a bare word here is likelier a mistake than one of them.
        is_bare = right.kind == left.kind == "field" and written == right.value
        if is_bare and self.is_condition and self.names is None:
            raise self._error(
                f"{operator} takes a number, a duration such as 500ms or a time such as"
                f' 2024-03-01T14:00. For text, use ~REGEX; for another field, field("{written}")',
                place,
            )
        return self._node("compare", operator, start, left, right)

    def _equality(self, start: int, left: Node, operator: str) -> Node:
        place = self._next
        if self._peek(QUOTED) or self._peek(rf"{ISO_TIME}(?![\w.:-])"):
            operand = self._take(rf"{QUOTED}|{ISO_TIME}")
            return self._test(start, left, operator, operand, place)
        is_number = left.kind != "field" and self._peek(rf"-?{_NUMBER}")
        if not self.is_condition or is_number or self._peek(r"field\("):
            return self._node("compare", operator, start, left, self._sum())
        is_empty = self._peek(rf"\Z|\)|(?<=\s)(?:{_AND}|{_OR})")
        return self._test(start, left, operator, "" if is_empty else self._value(), place)

    def _value(self, ends: str = "") -> str:
        """Read quoted text, or a word that goes on to a space or to a bracket that it did not open.

        Any character of `ends` ends a word too.
        """
        if self._peek("['\"]"):
            return self._expect(QUOTED, "a closing quote for this text")
        start = end = self._next
        depth = 0
        for piece in re.compile(r"\\.|\[[^\]\s]*\]|&&|\|\||.", re.DOTALL).finditer(
            self.text, start
        ):
            is_end = piece[0] in (")", "&&", "||", *ends)
            if piece[0].isspace() or (is_end and not depth):
                break
            depth += {"(": 1, ")": -1}.get(piece[0], 0)
            end = piece.end()
        if end == start:
            raise self._error("expected a value")
        self.position = end
        return self.text[start:end]

    def _list(self) -> str:
        """Read a list, with or without brackets, and return it as it is written."""
        start = self._next
        closing = {"(": ")", "[": "]", "": ""}[self._take(r"[(\[]")]
        self._value(f",{closing}")
        while self._take(",") and not (closing and self._peek(re.escape(closing))):
            self._value(f",{closing}")
        if closing:
            self._expect(re.escape(closing), f'"," or "{closing}"')
        return self.text[start : self.position]

    def _sum(self) -> Node:
        return self._calculation(r"[+-]", self._product)

    def _product(self) -> Node:
        return self._calculation(r"//|[*/%]", self._atom)

    def _calculation(self, pattern: str, read_operand: Callable[[], Node]) -> Node:
        start, operands = self._next, [read_operand()]
        operators = []
        while operator := self._take(pattern):
            operators.append(operator)
            operands.append(read_operand())
        if not operators:
            return operands[0]
        for operand in operands:
            if operand.kind == "constant" and isinstance(operand.value, str):
                raise self._error("arithmetic takes numbers, not text", operand.start)
        return self._node("arithmetic", tuple(operators), start, *operands)

    def _atom(self) -> Node:
        start = self._next
        if name := self._known_name():
            self.position = start + len(name)
            return self._node("field", name, start)
        if sign := self._take("[+-]"):
            zero = self._node("constant", 0, start)
            with self._nested():
                return self._node("arithmetic", (sign,), start, zero, self._atom())
        if self._take(r"\("):
            with self._nested():
                inner = self._expression()
            self._expect(r"\)", '")"')
            return inner._replace(start=start, end=self.position)
        if number := self._take(_NUMBER):
            return self._node("constant", quantity(number), start)
        if self._peek("['\"]"):
            return self._node("constant", unquoted(self._value()), start)
        if self._peek(r"[0-9]"):
            raise self._error("expected a number, or a duration in ns, us, ms, s, m or h")
        if self._peek(_KEYWORD) or not self._peek(rf"\$?{_NAME}"):
            raise self._error("expected a field, a number or quoted text")
        self._take(r"\$")
        return self._call() or self._name(start)

    def _known_name(self) -> str:
        """Return the longest of the input's fields that comes next and is more than one word."""
        start = self._next
        found = [
            name
            for name in self.names or ()
            if self.text.startswith(name, start)
            and not re.fullmatch(r"\w*", name)
            and not re.match(r"[\w.]", self.text[start + len(name) :][:1])
        ]
        return max(found, key=len, default="")

    def _name(self, start: int) -> Node:
        name = self._take(_ODD_NAME if self.is_condition and self.names is None else _NAME)
        if name.lower() in _CONSTANTS:
            return self._node("constant", _CONSTANTS[name.lower()], start)
        return self._node("field", name, start)

    def _call(self) -> Node | None:
        """Read a call, if one comes next."""
        start, call = self._next, self._peek(r"([\w.:]+)\(")
        if not call:
            return None
        name = call[1]
        if name == "field":
            self.position = call.end()
            field = unquoted(self._expect(QUOTED, 'a name in quotes, as in field("odd name")'))
            self._expect(r"\)", '")"')
            return self._node("field", field, start)
        if name.lower() not in FUNCTIONS:
            return self._other_call(name)
        self.position = call.end()
        with self._nested():
            arguments = [self._expression()]
            while self._take(","):
                arguments.append(self._expression())
        self._expect(r"\)", '"," or ")"')
        function = FUNCTIONS[name.lower()]
        if len(arguments) not in function.arities:
            raise self._error(f"write {function.usage}", start)
        return self._node("call", name.lower(), start, *arguments)

    def _other_call(self, name: str) -> Node | None:
        """Read a call that `on_call` knows. Return None for what may be the name of a field."""
        start = self._next
        if self.is_condition and self.names is None and self._peek(r"\w+\([\w-]+\)"):
            return None
        depth = 0
        for piece in re.compile(rf"{QUOTED}|[()]", re.DOTALL).finditer(self.text, start):
            depth += {"(": 1, ")": -1}.get(piece[0], 0)
            if not depth:
                field = self.on_call and self.on_call(name, self.text[start : piece.end()])
                if not field:
                    break
                self.position = piece.end()
                return self._node("field", field, start)
        else:
            raise self._error('expected ")"', len(self.text))
        raise self._error(f"{name} is not one of the functions {', '.join(FUNCTIONS)} and field")


def _like_pattern(like: str) -> str:
    """Turn a pattern of SQL's LIKE into a regular expression."""
    pieces = ({"%": ".*", "_": "."}.get(char) or re.escape(char) for char in like)
    return rf"(?s)\A{''.join(pieces)}\Z"
