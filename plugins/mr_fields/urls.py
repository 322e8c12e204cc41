"""The parts of a logged request line or URL, and what its path says about the resource."""

import re
from functools import cache

_METHOD = r"[A-Za-z][A-Za-z_-]*"
_PROTOCOL = r"[A-Z]+/[0-9](?:\.[0-9])?"
_USUAL_METHODS = frozenset(["GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS"])
_USUAL_PROTOCOLS = frozenset(["HTTP/1.0", "HTTP/1.1", "HTTP/2.0", "HTTP/3.0"])
_ORIGIN = r"[A-Za-z][A-Za-z0-9+.-]*://[^/?]*"
# With no scheme, only a dot, a port or brackets tell a host from a directory.
_BARE_HOST = r"(?:localhost|[\w-]+\.[\w.-]+|\[[\w:.%]+\]|[\w-]+(?=:\d))(?::\d+)?"
_HOST = r"(?:[A-Za-z][A-Za-z0-9+.-]*:)?//(?:[^/?#\\]*@)?(\[[\w:.%]+\]|[^/?#:\\ ]*)"
_ID = r"(?ai)/(?:\d+|[\da-f]{16,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})(?![^/])"
_STYLES_AND_SCRIPTS = ("css", "js", "mjs", "cjs")
_IMAGES = ("apng", "avif", "bmp", "gif", "ico", "jpeg", "jpg", "png", "svg", "tif", "tiff", "webp")
_FONTS = ("eot", "otf", "ttf", "woff", "woff2")
_ASSETS = frozenset([*_STYLES_AND_SCRIPTS, *_IMAGES, *_FONTS])


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Compile a pattern on first use. This is quicker than the cache of `re` itself."""
    return re.compile(pattern)


def split_request(request: str) -> tuple[str, str, str]:
    """Return the method, target and protocol of a request line, or three empty texts.

    The target may hold spaces.
    """
    method, _, rest = request.partition(" ")
    target, _, protocol = rest.rpartition(" ")
    if method not in _USUAL_METHODS and not re.fullmatch(_METHOD, method):
        return "", "", ""
    if protocol in _USUAL_PROTOCOLS or re.fullmatch(_PROTOCOL, protocol):
        return method, target.strip(" "), protocol
    # With no protocol (HTTP/0.9, or cut short), only the target tells a request from noise.
    target = rest.strip(" ")
    return (method, target, "") if path_of_target(target) else ("", "", "")


def path_of_request(request: str) -> str:
    """Return the path in a request line, with a short way for the usual ones."""
    try:
        method, target, protocol = request.split(" ", 2)
        if protocol in _USUAL_PROTOCOLS and method in _USUAL_METHODS and target[0] == "/":
            return target.partition("?")[0] if "?" in target else target
    except (ValueError, IndexError):
        pass
    return path_of_target(split_request(request)[1])


def join_request(method: str, target: str, protocol: str = "") -> str:
    """Put a request line together from the parts that were logged."""
    if method in ("", "-"):
        return "-"
    return " ".join(word for word in (method, target, protocol) if word not in ("", "-"))


def path_of_target(target: str) -> str:
    """Return the path in `/a?b` or `http://host/a?b`. The targets `*` and `host:443` have none."""
    if target.startswith("/"):
        return target.partition("?")[0]
    if origin := re.match(_ORIGIN, target):
        return target[origin.end() :].partition("?")[0] or "/"
    return ""


def path_of_uri(uri: str) -> str:
    """Return the path in a field of its own, which may also hold `host/a?b`."""
    host = None if uri.startswith("/") else re.match(f"{_BARE_HOST}(?=/)", uri)
    return path_of_target(uri[host.end() :] if host else uri)


def query_of_target(target: str) -> str:
    return target.partition("?")[2]


def host_of_url(url: str) -> str:
    """Return a URL's host in lower case, with no port. The URL may lack its scheme."""
    if not url.startswith(("https://", "http://")) and re.match(f"{_BARE_HOST}(?![^/?#])", url):
        url = f"//{url}"
    host = _compiled(_HOST).match(url)
    return host[1].strip("[]").removesuffix(".").lower() if host else ""


def section_of_path(path: str) -> str:
    # Servers read a run of slashes as one.
    directory, slash, _ = path.lstrip("/").partition("/")
    return directory if slash else ""


def route_of_path(path: str) -> str:
    # An application's own field `path` often holds the query too.
    return _compiled(_ID).sub("/:id", path.partition("?")[0])


def extension_of_path(path: str) -> str:
    # Java servers put the session after a semicolon.
    name = path.partition("?")[0].rpartition("/")[2].partition(";")[0]
    stem, _, extension = name.rpartition(".")
    is_word = extension.isascii() and extension.isalnum() and not extension.isdecimal()
    return extension.lower() if stem and is_word else ""


def is_asset(path: str) -> str:
    return "true" if extension_of_path(path) in _ASSETS else "false"
