"""Envoy's access logs, which Istio writes too."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import attrs

from mr_fields import ISO_TIMESTAMP
from mr_importers.escapes import unescape_setting
from mr_importers.web.access_log import AccessLog, reads_exactly
from mr_importers.web.template import (
    INTEGER,
    LIST,
    PORT,
    TEXT,
    WORD,
    Slot,
    Template,
    build_template,
)
from mr_importers.web.vocabulary import identifier, request_header_field
from mrcore import Unparsable, UsageError, format_option

_REQUEST = "%REQ(:METHOD)% %REQ(X-ENVOY-ORIGINAL-PATH?:PATH)% %PROTOCOL%"
_START = f'[%START_TIME%] "{_REQUEST}" %RESPONSE_CODE% %RESPONSE_FLAGS%'
_REST = (
    "%BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "
    '"%REQ(X-FORWARDED-FOR)%" "%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" '
    '"%UPSTREAM_HOST%"'
)
_NICKNAMES = {
    "default": f"{_START} {_REST}",
    "istio": f"{_START} %RESPONSE_CODE_DETAILS% %CONNECTION_TERMINATION_DETAILS% "
    f'"%UPSTREAM_TRANSPORT_FAILURE_REASON%" {_REST} %UPSTREAM_CLUSTER% %UPSTREAM_LOCAL_ADDRESS% '
    "%DOWNSTREAM_LOCAL_ADDRESS% %DOWNSTREAM_REMOTE_ADDRESS% %REQUESTED_SERVER_NAME% %ROUTE_NAME%",
}
# An operator, its argument, and a limit on the length.
_OPERATOR = r"%(?:([A-Z][A-Z0-9_]*)(?:\(([^)]*)\))?(?::\d+)?)?%"
_FIELDS = {
    "BYTES_RECEIVED": ("bytes_received", INTEGER),
    "BYTES_SENT": ("result_size", INTEGER),
    "DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT": ("ip", WORD),
    "DURATION": ("duration_ms", INTEGER),
    "PATH": ("uri", WORD),
    "PROTOCOL": ("protocol", WORD),
    "REQ(:AUTHORITY)": ("host", WORD),
    "REQ(:METHOD)": ("method", WORD),
    "REQ(:PATH)": ("uri", WORD),
    "REQ(X-ENVOY-ORIGINAL-PATH?:PATH)": ("uri", WORD),
    "REQ(X-FORWARDED-FOR)": ("forwarded_for", LIST),
    "REQ(X-REQUEST-ID)": ("request_id", WORD),
    "REQUEST_LINE": ("request", TEXT),
    "RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)": ("upstream_duration_ms", INTEGER),
    "RESPONSE_CODE": ("status", r"\d{1,3}|-"),
    "START_TIME": ("timestamp", ISO_TIMESTAMP),
    "UPSTREAM_HOST": ("upstream_addr", WORD),
}
_ADDRESS = "%DOWNSTREAM_REMOTE_ADDRESS%"
_LONG_NAMES = {"REQUEST_HEADER": "REQ", "RESPONSE_HEADER": "RESP"}


@attrs.define(slots=False)
class Envoy(AccessLog):
    """An Envoy access log, in its default text format, Istio's or any other.

    The default format has no client address, so ip is the X-Forwarded-For header.

    Example: mr import envoy --log-format istio sidecar.log -o logs
    """

    name = "envoy"
    guesses = ({"log_format": "istio"},)

    log_format: str = attrs.field(
        default="default",
        converter=str,
        metadata={"help": "default, istio, or the format string from the configuration."},
    )

    def __attrs_post_init__(self) -> None:
        format = _NICKNAMES.get(self.log_format) or unescape_setting(self.log_format).rstrip("\n")
        self._format = format.replace(_REQUEST, "%REQUEST_LINE%")
        parts = list(_parts(self._format))
        if not any(isinstance(part, Slot) for part in parts):
            raise UsageError(f"the log format {format!r} has no %OPERATOR%, and is not istio")
        self.template = build_template(parts, raw=True)

    def _parse_unusual(self, line: str) -> Sequence[str]:
        """Also read a line whose client address has no port."""
        try:
            return super()._parse_unusual(line)
        except Unparsable:
            portless = self._portless_template
            values = list(reads_exactly(portless, line) or ()) if portless else []
            if not values:
                raise
            values.insert(self.fields.index("client_port"), "-")
            return values

    @cached_property
    def _portless_template(self) -> Template | None:
        """The template for a client with no port: a socket, or an envoy:// internal listener."""
        if self._format.count(_ADDRESS) != 1:
            return None
        format = self._format.replace(_ADDRESS, "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%")
        return build_template(_parts(format), raw=True)

    def hint(self, line: str) -> str | None:
        if self.log_format == "default" and reads_exactly(_istio(), line):
            return f"the line has Istio's fields: add {format_option('envoy', log_format='istio')}"
        return super().hint(line)


@cache
def _istio() -> Template:
    return Envoy("istio").template


def _parts(format: str) -> Iterator[str | Slot]:
    """Yield the literal texts and the slots of a format string, in order."""
    first, *pieces = re.split(_OPERATOR, format)
    yield first
    for operator, argument, literal in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if operator == "DOWNSTREAM_REMOTE_ADDRESS":
            yield Slot("ip", WORD, ":", tidy=lambda address: address.strip("[]"))
            yield Slot("client_port", PORT)
        else:
            yield _slot(_LONG_NAMES.get(operator, operator), argument) if operator else "%"
        yield literal


def _slot(operator: str, argument: str | None) -> Slot:
    """Return the slot of a command operator, such as REQ with the argument USER-AGENT."""
    key = f"{operator}({argument.upper()})" if argument else operator
    if key in _FIELDS:
        return Slot(*_FIELDS[key])
    if not argument:
        return Slot(operator.lower(), WORD)
    if operator == "START_TIME":
        return Slot("timestamp", TEXT)
    if operator == "PATH":
        return Slot("uri_path" if argument.upper().startswith("NQ") else "uri", WORD)
    if operator == "REQ_WITHOUT_QUERY":
        slot = _slot("REQ", argument)
        return slot._replace(name="uri_path") if slot.name == "uri" else slot
    if operator == "REQ":
        return Slot(request_header_field(argument), TEXT)
    return Slot(identifier(f"{'sent_http' if operator == 'RESP' else operator} {argument}"), TEXT)
