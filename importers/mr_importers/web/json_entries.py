"""The block parser of access logs in JSON, whose fields are computed from some of the keys."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mr_importers.apps.jsonl import lenient_block_parser
from mrcore.model.block_parsing import BlockParser


class Field(NamedTuple):
    """How a field is computed from the texts of some keys. Without a function, the first counts."""

    keys: Sequence[str]
    function: Callable[..., str] | None = None

    def value(self, *texts: str) -> str:
        """Return the field's text, or a dash if it has none."""
        text = self.function(*texts) if self.function else next(filter(None, texts), "")
        return text or "-"

    def of(self, entry: Mapping[str, str]) -> str:
        """Return the field's text in an entry."""
        return self.value(*(entry[key] for key in self.keys))


def keys_of(fields: Sequence[Field]) -> list[str]:
    """Return the keys that some fields are computed from, each once."""
    return list(dict.fromkeys(key for field in fields for key in field.keys))


def entry_block_parser(fields: Sequence[Field], required: Sequence[str]) -> BlockParser:
    """Return a parser of these fields, which declines the lines that lack a `required` key."""
    keys = keys_of([Field(required), *fields])
    parser = lenient_block_parser(keys)

    def parse(block: bytes) -> Sequence[Sequence[str | None]] | None:
        found = parser(block)
        if found is None:
            return None
        texts = {key: [t or "" for t in column] for key, column in zip(keys, found, strict=True)}
        columns: list[list[str | None]] = [_column(field, texts) for field in fields]
        for key in required:
            if "" in texts[key]:
                pairs = zip(texts[key], columns[0], strict=True)
                columns[0] = [value if text else None for text, value in pairs]
        return columns

    return parse


def _column(field: Field, texts: Mapping[str, Sequence[str]]) -> list[str | None]:
    if len(field.keys) == 1 and not field.function:
        return [text or "-" for text in texts[field.keys[0]]]
    return list(map(field.value, *(texts[key] for key in field.keys)))
