"""The mapper of an import. A cluster's tasks load it, so it needs nothing of the command line."""

from collections.abc import Sequence

from mrcore import Emitted, Mapper, Names, Record, passthrough


class CopyAll(Mapper):
    """Copies every field, and if asked the hidden columns too. It is the mapper of an import."""

    def __init__(self, with_hidden: bool) -> None:
        self.with_hidden = with_hidden

    def bind(self, input_names: Names) -> Sequence[str]:
        hidden = input_names.hidden if self.with_hidden else ()
        self.fields = (*input_names, *hidden) or ("field0",)
        return self.fields

    @passthrough
    def process(self, input: Record, output: Record) -> Emitted:
        return input
