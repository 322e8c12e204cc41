"""The keys under which structured logs keep the usual fields."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from mr_fields import severities
from mr_fields.durations import in_seconds, total
from mrcore import Derived
from mrcore.model.derived import coalesce


class Key(NamedTuple):
    """A key that holds a field. One in lower case also stands for itself in any other case."""

    name: str
    # Turns the key's text into the field's. None keeps it as it is.
    convert: Callable[[str], object] | None = None
    # For a name that could mean anything: another key that such a log has too.
    beside: str = ""


def _journal_text(value: str) -> str:
    """Decode the array of bytes in which journald exports a message that is not printable."""
    if not re.fullmatch(r"\[[0-9,]*\]", value):
        return value
    try:
        return bytes(json.loads(value)).decode("utf-8", "surrogateescape")
    except ValueError:
        return value


def _protobuf_seconds(duration: str) -> object:
    return total(duration.removesuffix("s"))


_milliseconds = partial(in_seconds, 3)
_nanoseconds = partial(in_seconds, 9)

# The keys of each field, best first, by who writes them.
_KEYS: Mapping[str, Mapping[str, Sequence[Key | str]]] = {
    "many libraries, pino and Bunyan among them": {
        "timestamp": ["timestamp", "@timestamp", "ts", "time", "asctime", "@t"],
        "level": ["level", "lvl", "levelname", "level_name", "loglevel", "log_level", "@l"],
        "severity": [
            Key("level_name", severities.of_level),
            Key("levelno", severities.of_python_number),
            Key("level", severities.of_python_number, beside="asctime"),
        ],
        "message": ["message", "msg", "@m", "@mt", "fields.message", Key("event", beside="level")],
        "host": ["hostname"],
        "ip": ["req.remoteAddress"],
        "method": ["req.method"],
        "uri": ["req.url"],
        "status": ["res.statusCode", "status_code"],
        "ua": ["req.headers.user-agent", "user_agent"],
        "duration": [Key("responseTime", _milliseconds, beside="res.statusCode")],
    },
    "journald": {
        "timestamp": ["__REALTIME_TIMESTAMP"],
        "level": ["PRIORITY"],
        "message": [Key("MESSAGE", _journal_text)],
        "host": ["_HOSTNAME"],
        "program": ["SYSLOG_IDENTIFIER", "_COMM"],
        "pid": ["_PID"],
        "unit": ["_SYSTEMD_UNIT"],
    },
    "nginx": {
        "timestamp": ["time_iso8601", "time_local", "msec"],
        "ip": ["remote_addr"],
        "method": ["request_method"],
        "uri": ["request_uri"],
        "protocol": ["server_protocol"],
        "host": ["http_host"],
        "result_size": ["body_bytes_sent", "bytes_sent"],
        "referer": ["http_referer", "http_referrer"],
        "ua": ["http_user_agent"],
        "forwarded_for": ["http_x_forwarded_for"],
        "duration": [Key("request_time", total)],
    },
    "Cloudflare": {
        "timestamp": ["EdgeStartTimestamp"],
        "ip": ["ClientIP"],
        "method": ["ClientRequestMethod"],
        "uri": ["ClientRequestURI", "ClientRequestPath"],
        "protocol": ["ClientRequestProtocol"],
        "host": ["ClientRequestHost"],
        "status": ["EdgeResponseStatus"],
        "result_size": ["EdgeResponseBytes"],
        "referer": ["ClientRequestReferer"],
        "ua": ["ClientRequestUserAgent"],
        "upstream_duration": [Key("OriginResponseDurationMs", _milliseconds)],
    },
    "Google Cloud": {
        "level": ["severity"],
        "message": ["textPayload", "jsonPayload.message", "jsonPayload.msg"],
        "ip": ["httpRequest.remoteIp"],
        "method": ["httpRequest.requestMethod"],
        "uri": ["httpRequest.requestUrl"],
        "protocol": ["httpRequest.protocol"],
        "status": ["httpRequest.status"],
        "result_size": ["httpRequest.responseSize"],
        "referer": ["httpRequest.referer"],
        "ua": ["httpRequest.userAgent"],
        "duration": [Key("httpRequest.latency", _protobuf_seconds)],
    },
    "MongoDB": {
        "timestamp": ["t.$date"],
        "level": [Key("s", beside="t.$date")],
        "duration": [Key("attr.durationMillis", _milliseconds)],
    },
    "Elastic Common Schema": {
        "level": ["log.level"],
        "host": ["host.name", "host.hostname"],
        "ip": ["client.ip", "source.ip"],
        "method": ["http.request.method"],
        "uri": ["url.original", "url.full", "url.path"],
        "status": ["http.response.status_code"],
        "result_size": ["http.response.body.bytes"],
        "referer": ["http.request.referrer"],
        "ua": ["user_agent.original"],
        "duration": [Key("event.duration", _nanoseconds)],
    },
    "Grafana": {
        "timestamp": ["t"],
        "result_size": [Key("size", beside="uname")],
        "duration": [Key("time_ms", _milliseconds, beside="uname")],
    },
    "OpenTelemetry": {
        "level": ["severityText", "severity_text"],
        "severity": [
            Key("severityNumber", severities.of_otlp_number),
            Key("severity_number", severities.of_otlp_number),
        ],
    },
}

# Any input has these, through the plugin of messages.
_OF_ANY_INPUT = ("level", "severity", "message")


def vendor_fields(stored: Sequence[str]) -> list[Derived]:
    """Return the usual fields that a structured log has under other names."""
    found = []
    for field in dict.fromkeys(field for fields in _KEYS.values() for field in fields):
        keys = keys_of(field, stored)
        is_redundant = field == "timestamp" and _has_plain_time(stored, keys)
        if keys and not is_redundant and field not in _OF_ANY_INPUT:
            help = f"From {' or '.join(key.name for key in keys[:3])}."
            found.append(from_keys(field, keys, help))
    return found


def fields_with_synonyms(stored: Sequence[str]) -> list[str]:
    """Return the stored fields of a time, a level or a message that other stored keys hold too."""
    found = [field for field in ("timestamp", *_OF_ANY_INPUT) if keys_of(field, stored)]
    if "level" in stored or any(key.name != "severity" for key in keys_of("level", stored)):
        found.append("severity")
    if not {"epoch", "epoch_ms", "epoch_us"}.isdisjoint(stored):
        found += ["timestamp", "@timestamp", "ts"]
    return [field for field in dict.fromkeys(found) if field in stored]


def _has_plain_time(stored: Sequence[str], keys: Sequence[Key]) -> bool:
    """Tell whether the rules for any input's time suffice. They also join a date and a time."""
    if "timestamp" in stored:
        return False
    names = {name.lower() for name in stored}
    if names & {"dt_tm", "epoch", "epoch_ms", "epoch_us"} or names >= {"date", "time"}:
        return True
    found = {key.name.lower() for key in keys}
    return found <= {"time", "ts"} or found in ({"timestamp"}, {"@timestamp"})


def keys_of(field: str, stored: Sequence[str]) -> list[Key]:
    """Return the stored keys that hold a field, best first. With nothing stored, return all."""
    listed = (key for fields in _KEYS.values() for key in fields.get(field, ()))
    known = [Key(key) if isinstance(key, str) else key for key in listed]
    if not stored:
        return [key for key in known if key.name != field]
    exact = {key.name for key in known}
    other_cases = {name.lower(): name for name in stored if name not in exact}
    found = []
    for key in known:
        name = key.name if key.name in stored else other_cases.get(key.name, field)
        if name != field and (not key.beside or key.beside in stored):
            found.append(key._replace(name=name))
    return found


def from_keys(field: str, keys: Sequence[Key], help: str = "", requires: str = "") -> Derived:
    """Make a field of the first of the keys for which a record has a value."""
    needs = tuple(key.name for key in keys)
    is_alias = len(keys) == 1 and keys[0].convert is None
    function: Callable[..., object] = coalesce
    if any(key.convert for key in keys):
        function = partial(_first_value, [key.convert or str for key in keys])
    return Derived(field, needs, function, help=help, requires=requires, alias=is_alias)


def _first_value(converters: Sequence[Callable[[str], object]], *texts: str) -> object:
    for convert, text in zip(converters, texts, strict=True):
        value = convert(text) if text else ""
        if value != "":
            return value
    return ""
