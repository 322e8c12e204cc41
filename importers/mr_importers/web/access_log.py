"""What formats with a template share, such as Apache's and nginx's: reading lines that stray."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import attrs

from mr_fields import CLF_TIMESTAMP
from mr_importers.escapes import single_spaced
from mr_importers.system.syslog_header import (
    STRIP_HELP,
    STRIP_HINT,
    has_syslog_tag,
    without_syslog_header,
)
from mr_importers.web.template import Template, are_whole_fields, repairs
from mrcore import Importer, LinePattern, Unparsable, format_option
from mrcore.model.block_parsing import BlockParser

_HOST_AND_PORT = r"(?:\[[^ ]*\]|[^ :]*):\d+"
_TRAEFIK_END = r'" \d+ (?:"[^" ]*"|-) (?:"[^" ]*"|-) \d+ms\Z'
_VHOST_HINT = "the line starts with a virtual host: use the format apache-vhost-combined"


@attrs.define(slots=False)
class AccessLog(Importer):
    """A web server's access log. Subclasses give the `template`."""

    strip_syslog: bool = attrs.field(default=False, kw_only=True, metadata={"help": STRIP_HELP})

    @cached_property
    def template(self) -> Template:
        raise NotImplementedError

    @cached_property
    def shorter_template(self) -> Template | None:
        """The Common template, if this format pads such lines."""
        return None

    @cached_property
    def fields(self) -> Sequence[str]:  # type: ignore[override]
        return self.template.names

    @cached_property
    def _ordinary(self) -> Callable[[str], re.Match[str] | None]:
        return self.template.ordinary.fullmatch

    @cached_property
    def _repair(self) -> Callable[[Sequence[str]], Sequence[str]] | None:
        return repairs(self.template)

    def parse(self, line: str) -> Sequence[str]:
        if self.strip_syslog:
            line = without_syslog_header(line)
        if "\\" not in line and (match := self._ordinary(line)):
            values: Sequence[str] = match.groups()
        else:
            try:
                values = self._parse_unusual(line)
            except Unparsable as reason:
                if not (values := self._unpadded(line)):
                    raise Unparsable(self.hint(line) or str(reason)) from None
        return self._repair(values) if self._repair else values

    @cached_property
    def line_pattern(self) -> LinePattern | None:  # type: ignore[override]
        """The pattern of ordinary lines, if its groups are their fields as they stand."""
        if self.strip_syslog or self._repair or self.names != self.template.names:
            return None
        return LinePattern(self.template.pattern, re.ASCII, unless="\\")

    def block_parser(self, wanted: Sequence[int]) -> BlockParser | None:
        """Return a parser for a template whose groups must be tidied to be its fields."""
        slots = self.template.slots
        if self.strip_syslog or not self._repair or self.names != self.template.names:
            return None
        if any(slot.dashed for slot in slots):
            return None  # One field may stand in for another.
        parser = LinePattern(self.template.pattern, re.ASCII, unless="\\").block_parser(wanted)

        def parse_block(block: bytes) -> list[Sequence[str | None]]:
            columns = list(parser(block) or ())
            for index, position in enumerate(wanted):
                if tidy := slots[position].tidy:
                    columns[index] = [None if t is None else tidy(t) for t in columns[index]]
            return columns

        return parse_block

    def _unpadded(self, line: str) -> Sequence[str]:
        """Return the fields of a line that has runs of spaces between or after them, or nothing."""
        if line.endswith(" ") and (values := reads_exactly(self.template, line.rstrip(" "))):
            return values
        if "  " not in line or '\\"' in line:
            return ()
        for template in filter(None, (self.template, self.shorter_template)):
            if values := reads_exactly(template, single_spaced(line)):
                return values if template is self.template else self._padded(values)
        return ()

    @property
    def _configurable_name(self) -> str:
        """The format that takes a log format for this server."""
        if hasattr(self, "log_format"):
            return self.name
        return "nginx" if "nginx" in self.name else "apache"

    def _padded(self, values: Sequence[str]) -> Sequence[str]:
        self.note("Common lines were padded: their referer and ua are '-'")
        return [*values, "-", "-"]

    def _parse_unusual(self, line: str) -> Sequence[str]:
        """Read a line that has escapes, or fewer or more fields than the template."""
        shorter = self.shorter_template
        # A Common line ends in its size; this spares it a scan that is bound to fail.
        if shorter and line[-1:] != '"' and (values := reads_exactly(shorter, line)):
            return self._padded(values)
        values, rest = _scan(self.template, line)
        if rest:
            if not are_whole_fields(rest):
                raise Unparsable(f"stray text or an unescaped quote after {self.fields[-1]}")
            if '] "' in rest and re.search(rf'\[{CLF_TIMESTAMP}\] "', rest):
                raise Unparsable("the line holds a second request; a line end was lost")
            advice = f"{format_option(self._configurable_name, log_format=...)} can name them"
            if re.search(_TRAEFIK_END, line):
                advice, self.certainty = "the format traefik reads them", 1
            self.note(f"fields after {self.fields[-1]} were dropped; {advice}")
        return values

    def hint(self, line: str) -> str | None:
        """Return advice for a line that was refused, if it looks like one of another format."""
        if not self.strip_syslog and has_syslog_tag(line):
            return STRIP_HINT
        if line.startswith("{") and not self.template.lead.startswith("{"):
            return "the line looks like JSON: use the format jsonl, caddy or traefik"
        first, _, rest = line.partition(" ")
        if self.fields[0] == "ip" and re.fullmatch(rf"{_HOST_AND_PORT}|[\w.-]+\.[a-z]+", first):
            return _VHOST_HINT if reads_exactly(self.template, rest) else None
        return None


def reads_exactly(template: Template, line: str) -> Sequence[str] | None:
    try:
        values, rest = _scan(template, line)
    except Unparsable:
        return None
    return None if rest else values


def _scan(template: Template, line: str) -> tuple[Sequence[str], str]:
    """Return a line's fields and the text after them, or raise `Unparsable`."""
    if "\\" not in line and (match := template.ordinary.match(line)):
        rest = line[match.end() :]
        if not rest or (not template.raw and template.slots[-1].literal == '"'):
            return match.groups(), rest
    values, rest = template.scan(line)
    if "user_id" in template.names:
        index = template.names.index("user_id")
        if values[index] == '""':
            values[index] = ""
        elif values[index].strip(" ") == "-":
            # Jetty pads the dash.
            values[index] = "-"
        elif " " in values[index] and _is_shifted(dict(zip(template.names, values, strict=True))):
            raise Unparsable("unexpected words before the time; a prefix, or a line cut short")
    return values, rest


def _is_shifted(record: dict[str, str]) -> bool:
    """Return whether a user name has spaces only because words of other fields slid into it."""
    user, ident, ip = record["user_id"], record.get("client_id", "-"), record.get("ip", "")
    # Basic authentication allows no colon in a name, so this is the timestamp of a cut line.
    if re.search(r"\[\d\d/\w\w\w/\d{4}:", user):
        return True
    holds_ident = user.startswith("- ") or " - " in user
    if ident != "-":
        return holds_ident or ":" in user or not re.fullmatch(r"[A-Za-z_][\w-]*", ident)
    return holds_ident and bool(ip.startswith("<") or re.fullmatch(_HOST_AND_PORT, ip))
