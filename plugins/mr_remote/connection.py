"""Reach a file system through fsspec, and say in one line what went wrong."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from mrcore import MRError, UsageError, printable
from mrcore.seams import Replaced, StoredFile

# Each scheme, and the package that fsspec needs for it.
PACKAGES = {"s3": "s3fs", "gcs": "gcsfs", "az": "adlfs"}


def canonical(url: str) -> str:
    """Return a URL with its scheme in lower case, and no slash at its end."""
    scheme, separator, place = url.partition("://")
    return scheme.lower() + separator + place.rstrip("/")


def file_system(url: str) -> Any:
    """Return fsspec's file system for a canonical URL."""
    scheme, _, rest = url.partition("://")
    if "@" in rest.partition("/")[0]:
        raise UsageError("a URL would put its password in messages; set it in the environment")
    try:
        import fsspec

        # A cached listing could be of a dataset that has since been replaced.
        return fsspec.filesystem(scheme, use_listings_cache=False)
    except ImportError:
        extra = '".[s3]"' if scheme == "s3" else PACKAGES.get(scheme, "fsspec")
        raise UsageError(
            f"{scheme}:// needs more packages. In MRToolkit's clone, run: pip install {extra}"
        ) from None


def stored_file(scheme: str, details: dict[str, Any]) -> StoredFile:
    """Describe an object by fsspec's details of it, whose keys differ between file systems."""
    named = ("LastModified", "last_modified", "mtime", "created")
    when: Any = next((details[key] for key in named if key in details), None)
    modified = round(when.timestamp(), 6) if hasattr(when, "timestamp") else when
    version = details.get("ETag") or details.get("etag") or modified
    return StoredFile(f"{scheme}://{details['name']}", details["size"], str(version), modified)


@contextlib.contextmanager
def explained(action: str, url: str) -> Iterator[None]:
    """Turn any error of a file system into one line that says which action failed, and why."""
    try:
        yield
    except MRError:
        raise
    except Exception as error:  # Each file system has errors of its own.
        if action == "read" and type(error).__name__ in ("FileNotFoundError", "FileExpired"):
            raise Replaced(url) from None
        # s3fs reports an archived object as it does a lack of permission.
        if action == "read" and re.search(
            "InvalidObjectState|storage class|access tier", str(error)
        ):
            raise MRError(
                f"{printable(url)} is archived, as in Glacier. Restore it before it is read, for"
                " example with `aws s3api restore-object`."
            ) from None
        denied = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
        hint = " Check the credentials, and what they may do." if denied else ""
        reason = printable(f"{type(error).__name__}: {error}", 300)
        raise MRError(f"cannot {action} {printable(url)} ({reason}).{hint}") from None
