"""Time zones that are shipped with a job, since a node may have other zone data or none."""

import io
import os
import re
from datetime import timedelta, timezone, tzinfo
from functools import cache

from mrcore.errors import UsageError

# The TZif data of each zone that this process has looked up, or was sent.
known: dict[str, bytes] = {}


@cache
def time_zone(name: str) -> tzinfo:
    """Return the zone with a name such as `UTC`, `+01:00` or `Europe/Paris`."""
    if name.upper() in ("Z", "UTC", "GMT"):
        return timezone.utc
    if match := re.fullmatch(r"([+-])([01][0-9]|2[0-3]):?([0-5][0-9])", name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
        return timezone(-offset if match[1] == "-" else offset)
    import zoneinfo

    data = known.get(name) or _zone_data(name)
    if not data.startswith(b"TZif"):
        raise UsageError(f"unknown time zone {name!r}; try UTC, +01:00 or Europe/Paris")
    known[name] = data
    return zoneinfo.ZoneInfo.from_file(io.BytesIO(data), name)


def _zone_data(name: str) -> bytes:
    """Read a zone from where `zoneinfo` would: the system, and then the package tzdata."""
    import zoneinfo
    from importlib.util import find_spec

    tzdata = find_spec("tzdata")
    packaged = (tzdata and tzdata.submodule_search_locations) or ()
    if re.fullmatch(r"[\w+-]+(/[\w+-]+)*", name, re.ASCII):
        for root in (*zoneinfo.TZPATH, *(os.path.join(path, "zoneinfo") for path in packaged)):
            path = os.path.join(root, name)
            if os.path.isfile(path):
                with open(path, "rb") as file:
                    return file.read()
    return b""
