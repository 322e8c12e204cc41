"""Apache httpd's access logs, and its LogFormat language as mod_log_config defines it."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import attrs

from mr_fields import CLF_TIMESTAMP, TimeFormat, epoch_seconds, record_time
from mr_importers.escapes import unescape_setting
from mr_importers.web.access_log import AccessLog
from mr_importers.web.template import (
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
from mr_importers.web.vocabulary import identifier, request_header_field
from mrcore import Derived, Importer, UsageError

# It starts or ends with a letter, unlike an address. nginx calls its default server _.
_HOST_NAME = r"[A-Za-z_][\w.-]*|[\w.-]*[A-Za-z]"

COMMON = '%h %l %u %t "%r" %>s %b'
COMBINED = COMMON + ' "%{Referer}i" "%{User-Agent}i"'
VHOST_COMBINED = "%v:%p " + COMBINED
_NICKNAMES = {"common": COMMON, "combined": COMBINED, "vhost_combined": VHOST_COMBINED}

_DIRECTIVE = r"%([!\d,<>]*)(?:\{([^}]*)\})?([!\d,<>]*)(\^..|.|$)"
_CONFIG_LINE = r'(?i)(?:LogFormat\s+|(?:Custom|Global)Log\s+(?:"[^"]*"|\S+)\s+)'
_CONFIG_STRING = r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'"""

_FIELDS = {
    "a": ("client_ip", WORD),
    "{c}a": ("peer_ip", WORD),
    "A": ("server_ip", WORD),
    "b": ("result_size", INTEGER),
    "B": ("result_size", INTEGER),
    "D": ("duration_us", INTEGER),
    "f": ("filename", TEXT),
    "h": ("ip", LIST),
    "{c}h": ("peer_ip", WORD),
    "H": ("protocol", WORD),
    "I": ("bytes_received", INTEGER),
    "k": ("keepalive_requests", INTEGER),
    "l": ("client_id", WORD),
    "L": ("log_id", WORD),
    "{c}L": ("connection_log_id", WORD),
    "m": ("method", WORD),
    "O": ("bytes_sent", INTEGER),
    "p": ("port", PORT),
    "{canonical}p": ("port", PORT),
    "{local}p": ("local_port", PORT),
    "{remote}p": ("client_port", PORT),
    "P": ("pid", INTEGER),
    "{pid}P": ("pid", INTEGER),
    "{tid}P": ("tid", WORD),
    "{hextid}P": ("tid", WORD),
    "q": ("query_string", WORD),
    "r": ("request", TEXT),
    "R": ("handler", WORD),
    "s": ("original_status", STATUS),
    "S": ("bytes_transferred", INTEGER),
    "{sec}t": ("epoch", INTEGER),
    "{msec}t": ("epoch_ms", INTEGER),
    "{usec}t": ("epoch_us", INTEGER),
    "T": ("duration", INTEGER),
    "{s}T": ("duration", INTEGER),
    "{ms}T": ("duration_ms", INTEGER),
    "{us}T": ("duration_us", INTEGER),
    "u": ("user_id", TEXT),
    "U": ("uri_path", TEXT),
    "v": ("vhost", WORD),
    "V": ("host", WORD),
    "X": ("connection_status", WORD),
    "^FB": ("first_byte_us", INTEGER),
}
_PREFIXES = {
    "C": "cookie_",
    "c": "ssl_",
    "e": "env_",
    "n": "note_",
    "o": "sent_http_",
    "x": "",
    "^ti": "trailer_",
    "^to": "sent_trailer_",
}
_EPOCHS = ("epoch", "epoch_ms", "epoch_us")


class ApacheCombined(AccessLog):
    """Apache's Combined Log Format.

    Brackets and enclosing quotes are removed; all inside a field stays as the server wrote it.
    Common lines get "-" for referer and ua, and fields after ua are dropped.

    Example: mr import apache-combined /var/log/apache2/access.log* -o logs
    """

    name = "apache-combined"

    @cached_property
    def template(self) -> Template:
        return build_template(Directives(COMBINED).parts)

    @cached_property
    def shorter_template(self) -> Template | None:
        return ApacheCommon().template


class ApacheCommon(AccessLog):
    """Apache's Common Log Format, which has no referer or agent.

    Its fields are the first seven of apache-combined. Fields after them are dropped.

    Example: mr import apache-common access_log -o logs
    """

    name = "apache-common"

    @cached_property
    def template(self) -> Template:
        return build_template(Directives(COMMON).parts)


class ApacheVhostCombined(AccessLog):
    """Apache's Combined Log Format after a virtual host and port.

    Its fields are vhost, port and those of apache-combined. A line with no port gets "-".

    Example: mr import apache-vhost-combined /var/log/apache2/other_vhosts_access.log -o logs
    """

    name = "apache-vhost-combined"

    @cached_property
    def template(self) -> Template:
        return build_template(Directives(VHOST_COMBINED).parts)

    def _parse_unusual(self, line: str) -> Sequence[str]:
        host, _, rest = line.partition(" ")
        if re.fullmatch(_HOST_NAME, host) and re.match(r"[\da-fA-F]*[.:][\w.:]+,? ", rest):
            values = list(super()._parse_unusual(f"{host}:0 {rest}"))
            values[self.fields.index("port")] = "-"
            return values
        return super()._parse_unusual(line)


@attrs.define(slots=False)
class Apache(AccessLog):
    """An Apache access log in any LogFormat.

    Paste the format from the server's configuration: the whole line, or only its string. Fields
    have the same names as in the other web formats.

    Example: mr import apache --log-format '%h %l %u %t "%r" %>s %b %D' access.log -o logs
    """

    name = "apache"

    log_format: str = attrs.field(
        converter=str, metadata={"help": "The server's LogFormat line, or its format string."}
    )

    def __attrs_post_init__(self) -> None:
        self._directives = Directives(self.log_format)
        self.template = build_template(self._directives.parts)

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        return self._directives.own_time(self)

    def hint(self, line: str) -> str | None:
        if "&quot;" in self.log_format:
            return "the log format is from Tomcat's server.xml: use the format tomcat"
        return super().hint(line)


class _Timestamp(NamedTuple):
    """A timestamp in the user's own format, which may take several directives."""

    format: str
    reader: TimeFormat
    slot: Slot


class Directives:
    """A log format as `parts` for a template."""

    fields = _FIELDS
    prefixes = _PREFIXES
    # The directives that write a dash for an absent value, and not only on a condition.
    dashed: tuple[str, ...] = ()

    def __init__(self, pasted: str) -> None:
        self.parts: list[str | Slot] = []
        self._timestamps: list[_Timestamp] = []
        # A Z after a fraction of a second is the timestamp's zone.
        format = _format_string(pasted).replace("_frac}tZ", "_frac}t%{'Z'}t")
        position = 0
        for directive in re.finditer(_DIRECTIVE, format):
            self.parts.append(format[position : directive.start()])
            position = directive.end()
            self._add(directive)
        self.parts.append(format[position:])
        if not any(isinstance(part, Slot) for part in self.parts):
            raise UsageError(
                f"the log format {pasted!r} has no % directive; paste a LogFormat line, "
                "or use the format nginx for $variables"
            )

    def strftime(self, argument: str) -> str:
        """Return the strftime format that the argument of `%{...}t` stands for."""
        return "Z" if argument == "'Z'" else argument

    def own_time(self, importer: Importer) -> list[Derived]:
        """Return `_time`, if a `timestamp` in the user's format would be taken for a usual one."""
        if importer.time_field or importer.time_format or "dt_tm" in importer.fields:
            return []
        epochs = [name for name in _EPOCHS if name in importer.fields]
        if self._timestamps and epochs:
            return [record_time(epochs[:1], epoch_seconds)]
        return [
            record_time(
                (name,),
                timestamp.reader.seconds,
                importer.timezone,
                fraction=timestamp.reader.fraction,
            )
            for name, timestamp in zip(_timestamps(importer), self._timestamps, strict=False)
            if timestamp.reader.tells_time
        ]

    def _add(self, directive: re.Match[str]) -> None:
        """Add the slot or the literal text that one directive stands for."""
        argument, letter = directive[2] or "", directive[4]
        conditional = bool((directive[1] + directive[3]).strip("<>"))
        dashed = conditional or letter in self.dashed
        if letter == "t":
            argument = re.sub("(?i)^(begin|end)(:|$)", "", argument)
        key = f"{{{argument.lower()}}}{letter}" if argument else letter
        if key == "%":
            self.parts.append("%")
        elif key == "t" and conditional:
            self.parts.append(Slot("dt_tm", rf"\[{CLF_TIMESTAMP}\]|-", "", True, _without_brackets))
        elif key == "t":
            self.parts += ["[", Slot("dt_tm", CLF_TIMESTAMP), "]"]
        elif key == "s" and ">" in directive[0]:
            self.parts.append(Slot("status", STATUS, dashed=dashed))
        elif key in self.fields:
            self.parts.append(Slot(*self.fields[key], dashed=dashed))
        elif letter == "t":
            fraction = argument.lower() in ("msec_frac", "usec_frac")
            self._add_time("%f" if fraction else self.strftime(argument), conditional)
        elif letter == "i" and argument:
            name = request_header_field(argument)
            self.parts.append(Slot(name, LIST if name == "forwarded_for" else TEXT, dashed=dashed))
        elif letter in self.prefixes and argument:
            self.parts.append(Slot(self.prefixes[letter] + identifier(argument), TEXT, "", dashed))
        else:
            raise UsageError(f"unknown directive {directive[0]!r} in the log format")

    def _add_time(self, format: str, conditional: bool) -> None:
        """Add a timestamp, or extend the last: one timestamp may take several directives."""
        reader = TimeFormat(format)
        shape = f"(?:{reader.shape}|-)" if conditional else reader.shape
        last = self._timestamps[-1] if self._timestamps else None
        if last and self.parts[-2] is last.slot and not {*reader.codes} & {*last.reader.codes}:
            between = str(self.parts[-1])
            format = last.format + between.replace("%", "%%") + format
            shape = last.slot.shape + re.escape(between) + shape
            reader = TimeFormat(format)
            del self.parts[-2:], self._timestamps[-1]
        self._timestamps.append(
            _Timestamp(format, reader, Slot("timestamp", shape, dashed=conditional))
        )
        self.parts.append(self._timestamps[-1].slot)


def _timestamps(importer: Importer) -> list[str]:
    return [name for name in importer.fields if re.fullmatch(r"timestamp(_\d+)?", name)]


def _without_brackets(timestamp: str) -> str:
    return timestamp.strip("[]")


def _format_string(pasted: str) -> str:
    """Return the format in a whole configuration line, a quoted string or bare text."""
    text = re.sub(r"\\\r?\n", "", pasted).strip("\r\n")
    setting = re.match(_CONFIG_LINE, text.lstrip())
    if setting:
        text = text.lstrip()[setting.end() :]
        quoted = re.match(_CONFIG_STRING, text)
        text = text if quoted else "".join(text.split()[:1])
    else:
        quoted = re.fullmatch(rf"\s*(?:{_CONFIG_STRING})(?:\s+[\w-]+)?\s*", text)
    if quoted:
        text = quoted[1] or quoted[2] or ""
    text = unescape_setting(text)
    return _NICKNAMES.get(text, text)
