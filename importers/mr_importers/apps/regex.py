"""Lines of any shape, read with the user's pattern."""

import re
from collections.abc import Sequence

import attrs

from mr_importers.multiline import Multiline
from mrcore import LinePattern, Unparsable, UsageError
from mrcore.model.block_parsing import RecordParser


@attrs.define(slots=False)
class Regex(Multiline):
    r"""Any line-by-line log, read with a regular expression.

    Each named group is a field, empty when the group takes no part in the match. The pattern may
    match anywhere in the line: anchor it with ^ and $ to be strict.

    Example: mr import regex --pattern '^(?P<level>\w+): (?P<message>.*)' app.log -o logs
    """

    name = "regex"

    pattern: str = attrs.field(
        converter=str, metadata={"help": "A Python regular expression with (?P<name>...) groups."}
    )

    def __attrs_post_init__(self) -> None:
        try:
            self._compiled = re.compile(self.pattern)
        except (re.error, OverflowError) as error:
            hint = "; write named groups as (?P<name>...)" if "?<" in str(error) else ""
            raise UsageError(f"bad pattern: {error}{hint}") from None
        self.fields = tuple(self._compiled.groupindex)
        if not self.fields:
            raise UsageError("the pattern names no field; write its groups as (?P<name>...)")

    @property
    def line_pattern(self) -> LinePattern | None:  # type: ignore[override]
        """The user's pattern, with whatever may stand before and after it."""
        # Flags such as (?i) must stay at the very start.
        if re.match(r"\(\?[aiLmsux]+\)", self.pattern) or self._compiled.flags != re.UNICODE:
            return None
        # Where ^ holds for the whole pattern, a line that fails is tried at one place only.
        is_anchored = self.pattern.startswith("^") and not _has_outer_choice(self.pattern)
        return LinePattern(f"{'' if is_anchored else '.*?'}(?:{self.pattern}).*")

    def record_parser(self, wanted: Sequence[int]) -> RecordParser | None:
        return self._parser_from(self.line_pattern, wanted) if self.names == self.fields else None

    def parse(self, line: str) -> Sequence[str]:
        if not (match := self._compiled.search(line)):
            raise Unparsable("the pattern does not match")
        return list(match.groupdict("").values())


def _has_outer_choice(pattern: str) -> bool:
    """Tell whether a pattern has a `|` outside all its groups."""
    depth = 0
    for token in re.findall(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[()|]", pattern):
        if token == "|" and not depth:
            return True
        depth += {"(": 1, ")": -1}.get(token, 0)
    return False
