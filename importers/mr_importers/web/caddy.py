"""Caddy's access logs."""

import re
from collections.abc import Sequence
from functools import cached_property, partial

import attrs

from mr_importers.apps.jsonl import JsonLines
from mr_importers.web.json_entries import Field, entry_block_parser, keys_of
from mr_importers.web.vocabulary import address_and_port, duration_unit_option, seconds
from mrcore import Importer, Unparsable
from mrcore.model.block_parsing import BlockParser

# Older versions have the address and the port in one key.
_OLDER_ADDRESS = "request.remote_addr"
# An entry of the error log has the request and the status too, but no size.
_REQUIRED = ("request.method", "status", "size")
# The console encoder writes a time, a level, a logger and a message before the object.
_CONSOLE = r"(\d[^\t]{8,40})\t(?:[^\t{]*\t){1,4}(?=\{)"


def _peer_ip(ip: str, older_address: str) -> str:
    return address_and_port(older_address)[0] if older_address else ip


def _client_ip(client_ip: str, peer_ip: str, older_address: str) -> str:
    return client_ip or _peer_ip(peer_ip, older_address)


def _port(port: str, older_address: str) -> str:
    return address_and_port(older_address)[1] if older_address else port


def _fields(duration_unit: str) -> dict[str, Field]:
    return {
        "timestamp": Field(["ts"]),
        "ip": Field(["request.client_ip", "request.remote_ip", _OLDER_ADDRESS], _client_ip),
        "client_port": Field(["request.remote_port", _OLDER_ADDRESS], _port),
        "peer_ip": Field(["request.remote_ip", _OLDER_ADDRESS], _peer_ip),
        "user_id": Field(["user_id"]),
        "host": Field(["request.host"]),
        "method": Field(["request.method"]),
        "uri": Field(["request.uri"]),
        "protocol": Field(["request.proto"]),
        "status": Field(["status"]),
        "result_size": Field(["size"]),
        "bytes_received": Field(["bytes_read"]),
        "duration": Field(["duration"], partial(seconds, unit=duration_unit)),
        "referer": Field(["request.headers.Referer.0"]),
        "ua": Field(["request.headers.User-Agent.0"]),
        "forwarded_for": Field(["request.headers.X-Forwarded-For.0"]),
    }


@attrs.define(slots=False)
class Caddy(Importer):
    """Caddy's access log, from its json or console encoder.

    What an entry lacks is "-". Entries of other loggers, such as errors, are rejected. To keep
    other keys, use the format jsonl.

    Example: mr import caddy /var/log/caddy/access*.log -o logs
    """

    name = "caddy"
    fields = tuple(_fields("s"))

    duration_unit: str = duration_unit_option("The unit that duration_format sets. Default: s.")

    def __attrs_post_init__(self) -> None:
        # Caddy's wall clock formats are in UTC, unless it was told time_local.
        self.timezone = self.timezone or "UTC"

    @cached_property
    def _fields(self) -> list[Field]:
        return list(_fields(self.duration_unit or "s").values())

    @cached_property
    def _json(self) -> JsonLines:
        return JsonLines(",".join(keys_of(self._fields)))

    def parse(self, line: str) -> Sequence[str]:
        console = re.match(_CONSOLE, line)
        values = self._json.parse(line[console.end() :] if console else line)
        entry = dict(zip(self._json.names, values, strict=True))
        if not all(entry[key] for key in _REQUIRED):
            raise Unparsable("expected an access entry, with a request, a status and a size")
        if console:
            entry["ts"] = console[1]
        return [field.of(entry) for field in self._fields]

    def block_parser(self, wanted: Sequence[int]) -> BlockParser:
        return entry_block_parser([self._fields[position] for position in wanted], _REQUIRED)
