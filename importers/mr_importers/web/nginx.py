"""nginx's access logs, and its log_format language as ngx_http_log_module defines it."""

import re
from functools import cached_property

import attrs

from mr_fields import CLF_TIMESTAMP, ISO_TIMESTAMP
from mr_importers.escapes import unescape_setting
from mr_importers.web.access_log import AccessLog
from mr_importers.web.template import (
    DECIMAL,
    INTEGER,
    LIST,
    PORT,
    STATUS,
    TEXT,
    WORD,
    Slot,
    Template,
    build_template,
)
from mr_importers.web.vocabulary import request_header_field
from mrcore import UsageError

COMBINED = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent"'
)

_FIELDS = {
    "args": ("query_string", WORD),
    "body_bytes_sent": ("result_size", INTEGER),
    "bytes_sent": ("bytes_sent", INTEGER),
    "connection": ("connection", INTEGER),
    "connection_requests": ("connection_requests", INTEGER),
    "document_uri": ("uri_path", TEXT),
    "host": ("host", WORD),
    "msec": ("epoch", DECIMAL),
    "pid": ("pid", INTEGER),
    "proxy_add_x_forwarded_for": ("proxy_add_x_forwarded_for", LIST),
    "query_string": ("query_string", WORD),
    "realip_remote_addr": ("peer_ip", WORD),
    "remote_addr": ("ip", LIST),
    "remote_port": ("client_port", PORT),
    "remote_user": ("user_id", TEXT),
    "request_filename": ("filename", TEXT),
    "request_id": ("request_id", WORD),
    "request_length": ("bytes_received", INTEGER),
    "request_method": ("method", WORD),
    "request_time": ("duration", DECIMAL),
    "request_uri": ("uri", TEXT),
    "scheme": ("scheme", WORD),
    "server_addr": ("server_ip", WORD),
    "server_name": ("vhost", WORD),
    "server_port": ("port", PORT),
    "server_protocol": ("protocol", WORD),
    "ssl_cipher": ("ssl_cipher", WORD),
    "ssl_protocol": ("ssl_protocol", WORD),
    "status": ("status", STATUS),
    "time_iso8601": ("timestamp", ISO_TIMESTAMP),
    "time_local": ("dt_tm", CLF_TIMESTAMP),
    "uri": ("uri_path", TEXT),
}

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_SETTING = (
    r"\s*(?P<keyword>log_format\s+)?(?:[\w.-]+\s+)?(?:escape=(?P<escape>\w+)\s+)?"
    rf"(?P<strings>(?:(?:{_STRING})\s*(?:#.*\n\s*)*)+)(?P<end>;.*)?\s*"
)

INGRESS = (
    f"{COMBINED} $request_length $request_time [$proxy_upstream_name] "
    "[$proxy_alternative_upstream_name] $upstream_addr $upstream_response_length "
    "$upstream_response_time $upstream_status $req_id"
)


@attrs.define(slots=False)
class Nginx(AccessLog):
    """An nginx access log, in its default format or any log_format.

    The default format has the fields of apache-combined. For another, paste the format from the
    server's configuration: the whole directive, its strings, or the bare text.

    Example: mr import nginx /var/log/nginx/access.log* -o logs
    """

    name = "nginx"

    log_format: str = attrs.field(
        default="combined",
        converter=str,
        metadata={"help": "The server's log_format directive, or its format string."},
    )

    def __attrs_post_init__(self) -> None:
        parts, escape = read_log_format(self.log_format)
        self.template = build_template(parts, raw=escape == "none")


class IngressNginx(AccessLog):
    """The default access log of the ingress-nginx controller for Kubernetes.

    It has the fields of apache-combined, then timings and upstreams under nginx's names. For a
    log-format-upstream of your own, use the format nginx.

    Example: kubectl logs deploy/ingress-nginx-controller | mr import ingress-nginx - -o logs
    """

    name = "ingress-nginx"

    @cached_property
    def template(self) -> Template:
        return Nginx(INGRESS).template


def read_log_format(pasted: str) -> tuple[list[str | Slot], str]:
    """Give a log format's parts for a template, and its kind of escaping."""
    format, escape = _format_string(pasted)
    if escape not in ("default", "json", "none"):
        raise UsageError(f"unknown escape={escape}; nginx has default, json and none")
    pieces = re.split(r"\$(?:\{(\w+)\}|(\w+))", format)
    if len(pieces) == 1:
        raise UsageError(
            f"the log format {pasted!r} has no $variable; keep the shell from expanding them "
            "with single quotes, or use the format apache for % directives"
        )
    parts: list[str | Slot] = [pieces[0]]
    for braced, bare, literal in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        slot = _slot((braced or bare).lower())
        if slot.name == "query_string":
            # With the other kinds of escaping, an absent value is empty.
            slot = slot._replace(dashed=escape == "default")
        if slot.name == "user_id" and len(parts) > 1 and parts[-1] == " - ":
            # This dash stands where Apache writes the identd name.
            parts[-1:] = [" ", Slot("client_id", WORD), " "]
        parts += [slot, literal]
    return parts, escape


def _slot(variable: str) -> Slot:
    """Return the slot of an nginx variable, under the web formats' name for it."""
    if variable in _FIELDS:
        return Slot(*_FIELDS[variable])
    if variable.startswith("http_"):
        name = request_header_field(variable.removeprefix("http_"))
        return Slot(name, LIST if name == "forwarded_for" else TEXT)
    # These hold one value for each server that was tried.
    retried = re.match("upstream_(?!http_|cookie_|trailer_)", variable)
    return Slot(variable, LIST if retried else TEXT)


def _format_string(pasted: str) -> tuple[str, str]:
    """Return the format and escaping in a whole directive, its quoted strings or bare text."""
    if pasted == "combined":
        return COMBINED, "default"
    setting = re.fullmatch(_SETTING, pasted)
    # A bare format may start with a double quote too.
    if setting and (
        any(setting.group("keyword", "escape", "end")) or _is_quoted(setting["strings"])
    ):
        strings = re.findall(rf"({_STRING})|#.*", setting["strings"])
        format = "".join(unescape_setting(string[1:-1]) for string in strings)
        return format, setting["escape"] or "default"
    if re.match(r"\s*(log_format\s|escape=)", pasted):
        raise UsageError(f"cannot read {pasted!r}: a log_format's strings must be in quotes")
    return unescape_setting(pasted.strip("\r\n")), "default"


def _is_quoted(strings: str) -> bool:
    return strings[0] == "'" or bool(re.fullmatch(rf"(?:{_STRING})\s*", strings))
