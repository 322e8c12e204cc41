"""Hadoop's paths: URIs that are not percent-encoded, and are globs nearly everywhere."""

import posixpath
import re

_URI = re.compile(r"(?:([A-Za-z][A-Za-z0-9+.-]*):(?=/))?(?://([^/]*))?(.*)", re.DOTALL)
_GLOB_PART = re.compile(r"\\(.)|(\[[^]]+\])|(.)", re.DOTALL)
GLOB_CHARACTER = re.compile(r"[*?\[\]{}\\]")


def split(uri: str) -> tuple[str, str, str]:
    """Return the scheme, authority and path; the first two may be empty."""
    match = _URI.fullmatch(uri)
    assert match is not None
    return match[1] or "", match[2] or "", match[3]


def canonical(uri: str) -> str:
    """Return the normal form of a URI that has a scheme."""
    scheme, authority, path = split(uri)
    return f"{scheme}://{authority}{posixpath.normpath('/' + path.lstrip('/'))}"


def parent(uri: str) -> str:
    return canonical(uri + "/..")


def literal(uri: str) -> str:
    """Return a glob that matches just this path."""
    return GLOB_CHARACTER.sub(r"\\\g<0>", uri)


def glob_pattern(glob: str) -> re.Pattern[str]:
    """Return a pattern for the paths at or below a glob's matches. Group 1 is the part below."""
    pieces, depth = [], 0
    for escaped, choices, plain in _GLOB_PART.findall(glob):
        depth += (plain == "{") - (plain == "}")
        special = {"*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")", ",": "|" if depth else ","}
        pieces.append(
            choices.replace("[!", "[^", 1) or special.get(plain) or re.escape(escaped or plain)
        )
    return re.compile("".join(pieces).removesuffix("/") + "(/.*)?", re.DOTALL)
