"""The access logs of Tomcat's AccessLogValve."""

import html
import re
from collections.abc import Sequence
from functools import cached_property

import attrs

from mr_importers.web.access_log import AccessLog
from mr_importers.web.apache import Directives
from mr_importers.web.template import DECIMAL, INTEGER, STATUS, TEXT, WORD, build_template
from mr_importers.web.vocabulary import DURATION_HELP, duration_unit_option, seconds
from mrcore import Derived, Noted, UsageError, format_option

_ATTRIBUTE = r"""\bpattern\s*=\s*(?:"([^"]*)"|'([^']*)'|(.*))"""
_MICROSECONDS = (
    "%D was taken for microseconds, as it is from Tomcat 10 on: "
    f"give {format_option('tomcat', duration_unit='ms')} for Tomcat 9 and older, or us to confirm"
)
# Java's SimpleDateFormat. A single letter is a number with no padding.
_STRFTIME = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    **{
        letter * width: f"%{'-' if width == 1 else ''}{code}"
        for letter, code in zip("MdHhms", "mdHIMS", strict=True)
        for width in (1, 2)
    },
    **dict.fromkeys(["S", "SSS"], "%f"),
    **dict.fromkeys(["E", "EE", "EEE"], "%a"),
    **dict.fromkeys(["X", "XX", "XXX", "Z", "ZZ", "ZZZ", "ZZZZ"], "%z"),
    **dict.fromkeys(["z", "zz", "zzz"], "%Z"),
    "EEEE": "%A",
    "a": "%p",
}


class _TomcatDirectives(Directives):
    """Tomcat's language is Apache's, but for these."""

    # Recent versions write a dash for an absent query.
    dashed = ("q",)

    def __init__(self, pasted: str, unit: str) -> None:
        self.fields = {
            **self.fields,
            "{peer}a": ("peer_ip", WORD),
            "{remote}a": ("client_ip", WORD),
            "D": (f"duration_{unit}", INTEGER),
            "F": ("first_byte_ms", INTEGER),
            "I": ("thread", TEXT),
            "s": ("status", STATUS),
            "S": ("session_id", WORD),
            "T": ("duration_s", DECIMAL),
            "{s}T": ("duration_s", DECIMAL),
            "{ns}T": ("duration_ns", INTEGER),
            "{fracsec}T": ("duration", DECIMAL),
            "v": ("host", WORD),
        }
        self.prefixes = {
            "c": "cookie_",
            "o": "sent_http_",
            "r": "attribute_",
            "s": "session_attribute_",
        }
        if attribute := re.search(_ATTRIBUTE, pasted):
            pasted = "".join(attribute.groups(""))
        elif "&quot;" in pasted:
            pasted = pasted.strip().strip('"')
        super().__init__(re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), pasted))

    def strftime(self, argument: str) -> str:
        """Translate a SimpleDateFormat pattern into a strftime format."""

        def translate(piece: re.Match[str]) -> str:
            if piece[1] is None:
                return (piece[0].strip("'") or "'").replace("%", "%%")
            if piece[0] not in _STRFTIME:
                raise UsageError(f"cannot read {piece[0]} in the time format {argument!r}")
            return _STRFTIME[piece[0]]

        return re.sub(r"([A-Za-z])\1*|'[^']*'|%", translate, argument)


@attrs.define(slots=False)
class Tomcat(AccessLog):
    """A Tomcat access log, in its default pattern or any other.

    Paste the pattern from server.xml: the whole Valve, the attribute or its value, with &quot; as
    it stands. %D is in microseconds from Tomcat 10 on; for older ones, give --duration-unit ms.

    Example: mr import tomcat --log-format '%h %l %u %t "%r" %s %b %D' localhost_access* -o logs
    """

    name = "tomcat"
    # Its default lines are those of apache-common.
    certainty = 0

    log_format: str = attrs.field(
        default="common", converter=str, metadata={"help": "The AccessLogValve's pattern."}
    )
    duration_unit: str = duration_unit_option("The unit of %D: ms up to Tomcat 9, and then us.")

    def __attrs_post_init__(self) -> None:
        self._directives = _TomcatDirectives(self.log_format, self.duration_unit or "us")
        self.template = build_template(self._directives.parts)

    @cached_property
    def derived(self) -> Sequence[Derived]:  # type: ignore[override]
        derived = self._directives.own_time(self)
        if not self.duration_unit and "%D" in self.log_format:
            derived.append(
                Derived("duration", ("duration_us",), _guessed_duration, help=DURATION_HELP)
            )
        return derived


def _guessed_duration(microseconds: str) -> Noted:
    return Noted(seconds(microseconds, "us"), _MICROSECONDS)
