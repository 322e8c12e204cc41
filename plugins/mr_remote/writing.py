"""Write and delete objects, and write one on the condition that it has not changed."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mr_remote.connection import explained, file_system
from mr_remote.objects import list_objects
from mrcore.seams import StoredFile

_REQUESTS_AT_ONCE = 8
# An object that is uploaded in pieces would lose its condition.
_LARGEST_PUT = 1 << 30
# S3's answers to a write whose condition does not hold, or which another write has overtaken.
_CONDITION_FAILED = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_NO_CONDITIONS = "NotImplemented"


def put(directory: str, url: str) -> None:
    """Upload the files below a local directory."""
    system = file_system(url)
    files = [
        os.path.join(folder, name) for folder, _, names in os.walk(directory) for name in names
    ]
    with explained("write", url), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        uploads = [
            pool.submit(system.put_file, file, f"{url}/{os.path.relpath(file, directory)}")
            for file in files
        ]
        for upload in uploads:
            upload.result()


def delete(urls: Sequence[str]) -> None:
    if not urls:
        return
    system = file_system(urls[0])
    with explained("delete", urls[0]), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        for deletion in [pool.submit(system.rm_file, url) for url in urls]:
            if not isinstance(deletion.exception(), FileNotFoundError):
                deletion.result()


def put_if_unchanged(local: str, url: str, listed: StoredFile | None) -> bool:
    """Upload a file and return True, unless the object is no longer as it was listed."""
    if url.startswith("s3://") and (not listed or str(listed.version).startswith('"')):
        condition = {"IfMatch": str(listed.version)} if listed else {"IfNoneMatch": "*"}
        refusal = _put_on_condition(url, Path(local).read_bytes(), condition)
        if refusal != _NO_CONDITIONS:
            return refusal is None
    if list_objects(url) != ([listed] if listed else []):
        return False
    with explained("write", url):
        file_system(url).put_file(local, url)
    return True


def has_conditional_writes(dataset: str) -> bool:
    """Try a write whose condition is false, since some servers take it and ignore the condition."""
    if not dataset.startswith("s3://"):
        return False
    refusal = _put_on_condition(f"{dataset}/_SUCCESS", b"", {"IfMatch": f'"{"0" * 32}"'})
    return refusal in _CONDITION_FAILED


def _put_on_condition(url: str, content: bytes, condition: dict[str, str]) -> str | None:
    """Write an object to S3 and return None, or return the code with which that was refused."""
    system = file_system(url)
    with explained("write", url):
        try:
            system.pipe_file(url, content, chunksize=_LARGEST_PUT, **condition)
        except Exception as error:
            # s3fs raises an OSError from the error that has the server's answer.
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code not in (*_CONDITION_FAILED, _NO_CONDITIONS):
                raise
            return str(code)
    return None
