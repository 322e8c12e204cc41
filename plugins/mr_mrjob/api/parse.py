"""`mrjob.parse`: tests of URIs."""

from urllib.parse import urlparse

__all__ = ["is_s3_uri", "is_uri", "parse_s3_uri", "urlparse"]


def is_uri(uri: str) -> bool:
    return "://" in uri and bool(urlparse(uri).scheme)


def is_s3_uri(uri: str) -> bool:
    return uri.startswith(("s3://", "s3n://", "s3a://"))


def parse_s3_uri(uri: str) -> tuple[str, str]:
    """Return the bucket and the key."""
    if not is_s3_uri(uri):
        raise ValueError(f"{uri} is no S3 URI")
    bucket, _, key = uri.partition("://")[2].partition("/")
    return bucket, key
