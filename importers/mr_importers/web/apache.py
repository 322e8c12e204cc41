"""Apache httpd's access logs."""

import re
from collections.abc import Sequence
from functools import cached_property

import attrs

from mr_importers.web.access_log import AccessLog
from mr_importers.web.apache_directives import COMBINED, COMMON, VHOST_COMBINED, Directives
from mr_importers.web.slots import build_template
from mr_importers.web.template import Template
from mrcore import Derived

# It starts or ends with a letter, unlike an address. nginx calls its default server _.
_HOST_NAME = r"[A-Za-z_][\w.-]*|[\w.-]*[A-Za-z]"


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
