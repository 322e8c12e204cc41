"""A SPEC names a component as Python would call it. It is parsed, never evaluated."""

import ast
import inspect
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from mrcore.errors import MRError, UsageError, headline, unknown
from mrcore.registry.loading import COMPONENTS, Registry

_HEAD = re.compile(r"\s*([\w.:-]+|[^\"']*?\.(?i:toml))\s*(\(.*\))?\s*", re.DOTALL)
# `distribution:Name` is not Python, so outside strings it is swapped for a plain name.
_STRING_OR_QUALIFIED = re.compile(
    r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|[A-Za-z][\w.-]*:[A-Za-z_]\w*""", re.DOTALL
)


def parse_spec(spec: str, kind: str, registry: Registry) -> Any:
    """Build the mapper, reducer, aggregator or importer that `spec` describes."""
    return _Parser(spec, registry).component(kind)


def construct(cls: type, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call a class, and explain in the user's terms any arguments that it refuses."""
    signature = inspect.signature(cls)
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        problem = f"{error}."
        if not any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values()):
            for keyword in kwargs.keys() - signature.parameters.keys():
                problem = unknown("argument", keyword, signature.parameters)
        raise UsageError(f"{problem} It is called as {name}{call_signature(cls)}.") from None
    try:
        return cls(*args, **kwargs)
    except Exception as error:
        reason = str(error) if isinstance(error, MRError | ValueError) else headline(error)
        raise UsageError(f"{name}: {reason}") from error


def call_signature(cls: type) -> str:
    """Return the parameters and defaults as text, without their annotations."""
    signature = inspect.signature(cls)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


class _Parser:
    """Builds the component of one SPEC, and those among its arguments."""

    def __init__(self, spec: str, registry: Registry) -> None:
        self.spec = spec
        self.registry = registry
        self.qualified: dict[str, str] = {}

    def component(self, kind: str) -> Any:
        if not (head := _HEAD.fullmatch(self.spec)):
            raise self._malformed('expected a name, or a call such as Name("text", 2)')
        arguments = _STRING_OR_QUALIFIED.sub(self._plain_name, head[2] or "()")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # "\d" is meant for a regular expression.
                call = ast.parse(f"component{arguments}", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._malformed(getattr(error, "msg", "it is nested too deeply")) from None
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise self._malformed("expected one call")
        return self._build(head[1], [kind], call)

    def _plain_name(self, match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        name = f"_qualified_{len(self.qualified)}"
        self.qualified[name] = match[0]
        return name

    def _build(self, name: str, kinds: Sequence[str], call: ast.Call) -> Any:
        entry = self.registry.find(self.qualified.get(name, name), *kinds)
        args = [self._value(node) for node in call.args]
        kwargs = {}
        for keyword in call.keywords:
            if keyword.arg is None or keyword.arg in kwargs:
                raise self._malformed("give each argument once, and without **")
            kwargs[keyword.arg] = self._value(keyword.value)
        if entry.is_format_file and not args:
            return entry.component(**kwargs)  # Its errors name the file and the key.
        return construct(entry.component, entry.name, args, kwargs)

    def _value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            return self._build(node.func.id, list(COMPONENTS), node)
        if isinstance(node, ast.Name):
            known = {entry.name for kind in COMPONENTS for entry in self.registry.entries(kind)}
            if node.id not in known | self.qualified.keys():
                raise self._malformed(f'text needs quotes, as in "{node.id}"')
            return self._build(node.id, list(COMPONENTS), ast.Call(node, [], []))
        if isinstance(node, ast.List | ast.Tuple):
            values = [self._value(element) for element in node.elts]
            return values if isinstance(node, ast.List) else tuple(values)
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            raise self._malformed(f"{ast.unparse(node)} is no literal or component") from None
        if isinstance(value, str) and "\b" in value and r"\b" in self.spec:
            raise self._malformed(r'"\b" is a backspace; for a regular expression, write r"\b"')
        return value

    def _malformed(self, reason: str) -> UsageError:
        return UsageError(f"cannot read {self.spec!r}: {reason}")
