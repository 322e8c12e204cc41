"""A hash that is the same in every process, unlike `hash`."""


def hash64(data: bytes) -> int:
    import hashlib  # It loads OpenSSL, which few jobs should wait for.

    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "big")
