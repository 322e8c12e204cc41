"""Caddy's access logs."""

import re
from collections.abc import Sequence
from functools import cached_property

import attrs

from mr_importers.apps.jsonl import JsonLines
from mr_importers.web.vocabulary import address_and_port, duration_unit_option, seconds
from mrcore import Importer, Unparsable

_KEYS = {
    "timestamp": "ts",
    "ip": "request.client_ip",
    "client_port": "request.remote_port",
    "peer_ip": "request.remote_ip",
    "user_id": "user_id",
    "host": "request.host",
    "method": "request.method",
    "uri": "request.uri",
    "protocol": "request.proto",
    "status": "status",
    "result_size": "size",
    "bytes_received": "bytes_read",
    "duration": "duration",
    "referer": "request.headers.Referer.0",
    "ua": "request.headers.User-Agent.0",
    "forwarded_for": "request.headers.X-Forwarded-For.0",
}
# The console encoder writes a time, a level, a logger and a message before the object.
_CONSOLE = r"(\d[^\t]{8,40})\t(?:[^\t{]*\t){1,4}(?=\{)"


@attrs.define(slots=False)
class Caddy(Importer):
    """Caddy's access log, from its json or console encoder.

    What an entry lacks is "-". Entries of other loggers, such as errors, are rejected. To keep
    other keys, use the format jsonl.

    Example: mr import caddy /var/log/caddy/access*.log -o logs
    """

    name = "caddy"
    fields = tuple(_KEYS)

    duration_unit: str = duration_unit_option("The unit that duration_format sets. Default: s.")

    def __attrs_post_init__(self) -> None:
        # Caddy's wall clock formats are in UTC, unless it was told time_local.
        self.timezone = self.timezone or "UTC"

    @cached_property
    def _json(self) -> JsonLines:
        return JsonLines(",".join([*_KEYS.values(), "request.remote_addr"]))

    def parse(self, line: str) -> Sequence[str]:
        console = re.match(_CONSOLE, line)
        *values, older_address = self._json.parse(line[console.end() :] if console else line)
        record = dict(zip(_KEYS, values, strict=True))
        # An entry of the error log has the request and the status too, but no size.
        if not (record["method"] and record["status"] and record["result_size"]):
            raise Unparsable("expected an access entry, with a request, a status and a size")
        if console:
            record["timestamp"] = console[1]
        if older_address:
            record["peer_ip"], record["client_port"] = address_and_port(older_address)
        record["ip"] = record["ip"] or record["peer_ip"]
        record["duration"] = seconds(record["duration"], self.duration_unit or "s")
        return [value or "-" for value in record.values()]
