"""The country of an address, from the user's MaxMind-format database."""

import re
from typing import TYPE_CHECKING, Any

from mrcore import MISSING, MRError, Noted

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address

_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")


class Countries:
    """Looks up the countries of addresses. It opens a database at its first look-up."""

    def __init__(self) -> None:
        self._readers: dict[str, Any] = {}

    def of(self, client: str, path: str) -> str | Noted:
        """Return the code of a client's country, by the database at `path`."""
        from maxminddb import InvalidDatabaseError, open_database

        try:
            if path not in self._readers:
                self._readers[path] = open_database(path)
            return _country(self._readers[path], client)
        except (InvalidDatabaseError, OSError) as error:
            raise MRError(
                f"--geoip needs a whole, unpacked .mmdb file, such as GeoLite2-Country: {error}"
            ) from None


def _country(reader: Any, client: str) -> str | Noted:
    if client in MISSING:
        return ""
    try:
        address = _address(client)
    except ValueError:
        return Noted("", "country is empty where ip is not an address")
    try:
        record = reader.get(address)
    except ValueError:
        return Noted("", "country is empty for IPv6 addresses: the --geoip file has only IPv4")
    match record:
        # MaxMind and DB-IP write the first form, and IPinfo the others.
        case {"country": {"iso_code": code}} | {"country_code": code} | {"country": str(code)}:
            return str(code)
        case None | {"registered_country": _} | {"continent": _}:
            return ""
    return Noted("", "the --geoip file names no country; use a Country or City database")


def _address(client: str) -> "IPv4Address | IPv6Address":
    from ipaddress import ip_address

    first = client.partition(",")[0].strip()  # Proxies follow the client in X-Forwarded-For.
    if match := _WITH_PORT.fullmatch(first):
        first = match[1] or match[2] or ""
    address = ip_address(first)
    return getattr(address, "ipv4_mapped", None) or address
