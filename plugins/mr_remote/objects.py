"""List the objects that a URL or glob names, in few requests."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from mr_remote.connection import explained, file_system, stored_file
from mrcore.seams import StoredFile

MANIFEST = "_schema.json"
_WILDCARD = re.compile(r"[*?[]")
_LISTINGS_AT_ONCE = 8
# What fsspec says of each object, by its name.
_Listing = dict[str, dict[str, Any]]


def list_objects(url: str) -> list[StoredFile]:
    """Return the objects at or below a URL, in which no character is a wildcard."""
    scheme, _, place = url.partition("://")
    with explained("list", url):
        return _stored_files(scheme, _at_or_below(file_system(url), place))


def glob_objects(url: str) -> list[StoredFile]:
    """Return the objects at or below a URL, or else those that it matches as a glob."""
    scheme, _, place = url.partition("://")
    if not _WILDCARD.search(place):
        return list_objects(url)
    # Real names often have brackets. A star is hardly ever worth the requests.
    if "[" in place and (found := list_objects(url)):
        return found
    with explained("list", url):
        return _stored_files(scheme, _expand(file_system(url), place.split("/")))


def _stored_files(scheme: str, listing: _Listing) -> list[StoredFile]:
    # A console makes an empty object for each folder.
    return [
        stored_file(scheme, details)
        for name, details in sorted(listing.items())
        if details["type"] == "file" and not name.endswith("/")
    ]


def _at_or_below(system: Any, place: str) -> _Listing:
    """Return the objects under a prefix, or the one of that name."""
    try:
        found: _Listing = system.find(place, detail=True)
        return {name: details or system.info(name) for name, details in found.items()}
    except FileNotFoundError:
        return {}
    except PermissionError:
        # To read one object needs no permission to list its bucket.
        with contextlib.suppress(OSError):
            details = system.info(place)
            if details["type"] == "file":
                return {details["name"]: details}
        # Without that permission, S3 answers for an absent object that it is forbidden.
        if place.endswith(f"/{MANIFEST}"):
            return {}
        raise


def _expand(system: Any, segments: list[str]) -> _Listing:
    """Match a glob one segment at a time, and list only where a segment has a wildcard."""
    found: _Listing = {}
    folders = [segments[0]]
    with ThreadPoolExecutor(_LISTINGS_AT_ONCE) as pool:
        if _WILDCARD.search(segments[0]):
            folders = [name for name in system.ls("") if fnmatchcase(name, segments[0])]
        for position, segment in enumerate(segments[1:], 1):
            is_last = position == len(segments) - 1
            if not _WILDCARD.search(segment):
                folders = [f"{folder}/{segment}" for folder in folders]
            elif segment == "**" or (is_last and _stem(system, segment)):
                for listing in pool.map(partial(_search, system, segments[position:]), folders):
                    found.update(listing)
                return found
            else:
                listings = pool.map(partial(_children, system, segment), folders)
                matches = [details for listing in listings for details in listing]
                folders = [d["name"].rstrip("/") for d in matches if d["type"] != "file"]
                if is_last:
                    found.update({d["name"]: d for d in matches if d["type"] == "file"})
        for listing in pool.map(partial(_at_or_below, system), folders):
            found.update(listing)
    return found


def _children(system: Any, pattern: str, folder: str) -> list[dict[str, Any]]:
    """Return the objects and folders directly in a folder whose names match a pattern."""
    try:
        children = system.ls(folder, detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return []
    names = (child["name"].rstrip("/").rpartition("/") for child in children)
    return [
        child
        for child, (parent, _, name) in zip(children, names, strict=True)
        if parent.strip("/") == folder.strip("/") and fnmatchcase(name, pattern)
    ]


def _stem(system: Any, pattern: str) -> str:
    """Return the start of a pattern that the server can filter by, as S3 does by a prefix."""
    return _WILDCARD.split(pattern)[0] if "s3" in system.protocol else ""


def _search(system: Any, patterns: list[str], folder: str) -> _Listing:
    """List a folder to any depth at once, and return what lies at or below the patterns."""
    stem = _stem(system, patterns[0])
    options = {"prefix": stem} if stem else {}
    try:
        found: _Listing = system.find(folder, detail=True, **options)
    except FileNotFoundError:
        return {}
    depth = len(folder.strip("/").split("/"))
    return {
        name: details
        for name, details in found.items()
        if _matches(name.strip("/").split("/")[depth:], patterns)
    }


def _matches(names: list[str], patterns: list[str]) -> bool:
    """Return whether the first segments of a path match those of a glob."""
    if not patterns:
        return True
    if patterns[0] == "**":
        return any(_matches(names[skipped:], patterns[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], patterns[0]) and _matches(names[1:], patterns[1:])
