"""The report's tables: what each needs, and how the page shows it."""

from typing import NamedTuple


class Panel(NamedTuple):
    """One table of the report."""

    key: str
    title: str
    about: str
    # The heading of the names.
    column: str
    needs: tuple[str, ...]
    # The name of a row's amount, if it has one.
    amount: str = ""


PANELS = (
    Panel("pages", "Top pages", "Without styles, scripts, images and fonts", "Page", ("path",)),
    Panel(
        "referrers",
        "Referring sites",
        "Other sites that link here or embed from here",
        "Site",
        ("referer_host",),
    ),
    Panel("missing", "Missing pages", "Answered with 404", "Path", ("path", "status")),
    Panel("statuses", "Status codes", "How the server answered", "Status", ("status",)),
    Panel(
        "failing",
        "Failing routes",
        "Answered with a server error (5xx)",
        "Route",
        ("route", "status"),
        "errors",
    ),
    Panel(
        "latency",
        "Response times",
        "The busiest routes, without assets: half, 95% and 99% of requests took at most this long",
        "Route",
        ("route", "duration"),
    ),
    Panel("browsers", "Browsers", "Without bots", "Browser", ("browser",)),
    Panel("systems", "Operating systems", "Without bots", "System", ("os",)),
    Panel("devices", "Devices", "By the client's user agent", "Kind", ("device",)),
    Panel("bots", "Bots", "Crawlers and scripts that say what they are", "Bot", ("bot", "browser")),
    Panel("clients", "Busiest clients", "By address", "Address", ("ip",), "bytes"),
    Panel("countries", "Countries", "By the client's address", "Country", ("ip", "country")),
)

_AGENTS = "user agents (the field ua)"
CONTENTS = {
    "ip": "client addresses (the field ip)",
    "status": "status codes (the field status)",
    "result_size": "response sizes (the field result_size)",
    "duration": "response times (the field duration)",
    "path": "paths (the field path)",
    "route": "paths (the field path)",
    "referer_host": "referrers (the field referer)",
    "browser": _AGENTS,
    "os": _AGENTS,
    "device": _AGENTS,
    "bot": _AGENTS,
}


def why_left_out(field: str) -> str:
    """Say why what needs a field is not in the report."""
    if field == "country":
        return "no country database was given (--geoip)"
    return f"the logs have no {CONTENTS[field]}"
