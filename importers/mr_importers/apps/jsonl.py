"""JSON Lines."""

import json
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import attrs

from mr_importers.apps.json_values import Keys, decode
from mr_importers.apps.objects import Objects
from mr_importers.columns import CR_HINT
from mr_importers.system.syslog_header import (
    STRIP_HELP,
    STRIP_HINT,
    has_syslog_tag,
    without_syslog_header,
)
from mrcore import Unparsable, format_option
from mrcore.model.block_parsing import BlockParser


@attrs.define(slots=False)
class JsonLines(Objects):
    """JSON Lines: one object on each line.

    By default the fields are the keys in the first 1,000 lines (or 250,000 characters) of each
    file, with nested keys joined by dots. Absent keys and null are empty; arrays stay JSON.

    Example: mr import jsonl --fields level,user.id app.jsonl -o logs
    """

    name = "jsonl"

    strip_syslog: bool = attrs.field(default=False, kw_only=True, metadata={"help": STRIP_HELP})

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        if self.strip_syslog or type(self)._load is not JsonLines._load:
            return None
        return object_block_parser(self, wanted)

    def _load(self, line: str) -> dict[str, Any]:
        if self.strip_syslog:
            line = without_syslog_header(line)
        try:
            data = decode(line)
        except json.JSONDecodeError as error:
            raise Unparsable(_reason(line, error)) from None
        except RecursionError:
            raise Unparsable("the JSON is nested too deeply") from None
        if not isinstance(data, dict):
            raise Unparsable("expected a JSON object on each line")
        return data

    def _advice(self, sample: list[str]) -> str:
        if sample[0].lstrip()[:1] not in ("[", "{") or sample[0][1:2].isalnum():
            return ""
        return "; the format json reads an array, and jq -c '.[]' turns one into lines"


def object_block_parser(importer: Objects, wanted: Sequence[int]) -> BlockParser:
    """Return a parser of an importer's fields, in lines that each hold a JSON object."""
    return _LateBlockParser(importer.names, wanted, "chosen" if importer.fields else "all")


def lenient_block_parser(names: Sequence[str]) -> BlockParser:
    """Return a parser of these keys, in lines that may lack them and may have others."""
    return _LateBlockParser(names, range(len(names)), "some")


class _LateBlockParser:
    """Declines blocks until this process has met enough JSON to repay loading msgspec."""

    bytes_before_loading = 256 << 10
    is_trusted = True

    def __init__(self, names: Sequence[str], wanted: Sequence[int], keys: Keys) -> None:
        self._arguments = names, wanted, keys

    def __call__(self, block: bytes) -> Sequence[Sequence[str | None]] | None:
        _LateBlockParser.bytes_before_loading -= len(block)
        is_early = _LateBlockParser.bytes_before_loading > 0 and "msgspec" not in sys.modules
        if is_early or self._parser is None:
            return None
        return self._parser(block)

    @cached_property
    def _parser(self) -> BlockParser | None:
        try:
            return _block_parser_class()(*self._arguments)
        except ValueError:
            return None


def _block_parser_class() -> Callable[..., BlockParser]:
    try:
        from mr_importers.apps.json_blocks import JsonBlockParser
    except ImportError:  # A cluster's node need not have msgspec.
        from mr_importers.apps.json_plain_blocks import PlainJsonBlockParser

        return PlainJsonBlockParser
    return JsonBlockParser


def _reason(line: str, error: json.JSONDecodeError) -> str:
    """Say why a line is not JSON, with advice for the usual causes."""
    if "\\x" in line[max(error.pos - 1, 0) : error.pos + 2]:
        return (
            r"\xHH is not JSON: add escape=json to nginx's log_format, "
            f"and read older logs with {format_option('nginx', log_format=...)}"
        )
    if "}\r{" in line:
        return CR_HINT
    if has_syslog_tag(line):
        return STRIP_HINT
    return f"expected one JSON object on each line: {error.msg} (column {error.pos + 1})"
