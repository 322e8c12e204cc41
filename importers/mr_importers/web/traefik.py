"""Traefik's access logs."""

import re
from collections.abc import Sequence
from functools import cached_property

from mr_fields import CLF_TIMESTAMP
from mr_importers.apps.jsonl import JsonLines
from mr_importers.web.json_entries import Field, entry_block_parser, keys_of
from mr_importers.web.template import INTEGER, LIST, TEXT, Slot, Template
from mr_importers.web.vocabulary import seconds
from mrcore import Importer, Unparsable
from mrcore.model.block_parsing import BlockParser

# Older versions leave the quotes off a dash.
_NAME = r'"[^"]{0,2000}"|-'
_COMMON = (
    Slot("ip", LIST, " "),
    Slot("client_id", "-", " "),
    Slot("user_id", TEXT, " ["),
    Slot("dt_tm", CLF_TIMESTAMP, '] "'),
    Slot("request", TEXT, '" '),
    Slot("status", r"\d{1,3}|-", " "),
    Slot("result_size", INTEGER, ' "'),
    Slot("referer", TEXT, '" "'),
    Slot("ua", TEXT, '" '),
    Slot("request_count", INTEGER, " "),
    Slot("router", _NAME, " "),
    Slot("upstream_url", _NAME, " "),
    Slot("duration", r"\d{1,20}", "ms"),
)
_ONLY_IN_JSON = ("upstream_duration", "host", "service", "client_port", "retries")

# The fields of a JSON entry: the common ones, and then those that only JSON has.
_JSON_FIELDS = (
    Field(["ClientHost"]),
    # It has no client_id.
    Field(["ClientHost"], lambda _: ""),
    Field(["ClientUsername"]),
    Field(["StartUTC", "StartLocal", "time"]),
    Field(["RequestMethod", "RequestPath", "RequestProtocol"], lambda *p: " ".join(p).strip()),
    Field(["DownstreamStatus"]),
    Field(["DownstreamContentSize"]),
    Field(["request_Referer"]),
    Field(["request_User-Agent"]),
    Field(["RequestCount"]),
    Field(["RouterName"]),
    Field(["ServiceURL"]),
    Field(["Duration"], lambda count: seconds(count, "ns")),
    # A request that reached no service has an OriginDuration of 0.
    Field(["OriginDuration"], lambda count: seconds(count.lstrip("0"), "ns")),
    Field(["RequestHost"]),
    Field(["ServiceName"]),
    Field(["ClientPort"]),
    Field(["RetryAttempts"]),
)
_KEYS = keys_of(_JSON_FIELDS)


class Traefik(Importer):
    """Traefik's access log, in its common format or as JSON.

    Both give the same fields, with "-" for those that a line lacks. Traefik logs the referer and
    the agent only if it is told to keep those headers.

    Example: mr import traefik /var/log/traefik/access.log -o logs
    """

    name = "traefik"
    fields = (*(slot.name for slot in _COMMON), *_ONLY_IN_JSON)

    @cached_property
    def template(self) -> Template:
        return Template("", _COMMON, raw=True)

    @cached_property
    def _json(self) -> JsonLines:
        return JsonLines(",".join(_KEYS))

    def parse(self, line: str) -> Sequence[str]:
        values = self._from_json(line) if line.startswith("{") else self._from_common(line)
        return [value or "-" for value in values]

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        fields = [_JSON_FIELDS[position] for position in wanted]
        parser = entry_block_parser(fields, required=["DownstreamStatus"])

        def parse(block: bytes) -> Sequence[Sequence[str | None]] | None:
            # `parse` takes a line for JSON only if a brace is its very first character.
            is_json = block.startswith(b"{") and b"\n " not in block
            return parser(block) if is_json else None

        return parse

    def _from_common(self, line: str) -> list[str]:
        match = self.template.ordinary.fullmatch(line)
        *values, router, url, duration = match.groups() if match else self._scan(line)
        lacking = [""] * len(_ONLY_IN_JSON)
        return [*values, router.strip('"'), url.strip('"'), seconds(duration, "ms"), *lacking]

    def _scan(self, line: str) -> list[str]:
        """Read a line that the quick pattern does not match, as one with quotes in a value."""
        line = line.rstrip(" ")
        try:
            values, rest = self.template.scan(line)
        except Unparsable:
            values, rest = self.template.scan(_with_quoted_dashes(line))
        if rest:
            raise Unparsable("stray text after the duration, or a line end was lost")
        return values

    def _from_json(self, line: str) -> list[str]:
        """Read a JSON entry into the common fields, and those that only JSON has."""
        entry = dict(zip(_KEYS, self._json.parse(line), strict=True))
        if not (entry["DownstreamStatus"] or entry["RequestMethod"]):
            raise Unparsable("expected an access entry, with a RequestMethod or a DownstreamStatus")
        return [field.of(entry) for field in _JSON_FIELDS]


def _with_quoted_dashes(line: str) -> str:
    """Put quotes around a referer and an agent that were logged as a bare dash."""
    line = re.sub(r'(" (?:\d{1,3}|-) (?:\d{1,20}|-)) - ', r'\1 "-" ', line, count=1)
    return re.sub(rf'" - (?=\d{{1,20}} (?:{_NAME}) (?:{_NAME}) \d{{1,20}}ms\Z)', '" "-" ', line)
