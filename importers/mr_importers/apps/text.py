"""Plain text."""

from collections.abc import Sequence

from mrcore import Importer, decode
from mrcore.model.block_parsing import BlockParser


class Text(Importer):
    """Any text: each line, as it is, is the one field "line".

    Blank lines are records too, and a mapper gets a line with its TABs.

    Example: mr run wordcount.py --format text -i book.txt
    """

    name = "text"
    fields = ("line",)
    verbatim = True
    looks_ahead = False
    certainty = 0

    def parse(self, line: str) -> Sequence[str]:
        return (line,)

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        return lambda block: [decode(block).split("\n")[:-1]]
