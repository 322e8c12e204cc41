"""Hashes that are the same in every process, and what is built on them: samples and HyperLogLog."""

import math
from collections import Counter
from collections.abc import Iterator

from mrcore import encode

_INDEX_BITS = 14
_RANK_BITS = 64 - _INDEX_BITS
REGISTERS = 1 << _INDEX_BITS


def hash64(data: bytes) -> int:
    import hashlib  # It loads OpenSSL, which few jobs should wait for.

    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "big")


def priorities(seed: object, value: str, occurrences: int) -> Iterator[int]:
    """Yield a random-looking number for each occurrence of a value. A sample keeps the lowest."""
    prefix = encode(f"{seed}\t{value}\t")
    for occurrence in range(occurrences):
        yield hash64(b"%s%d" % (prefix, occurrence))


def add_hashes(registers: bytearray, hashes: set[int]) -> bytearray:
    """Add hashes to the registers of a HyperLogLog sketch, and return those."""
    for value in hashes:
        rest, index = divmod(value, REGISTERS)
        registers[index] = max(registers[index], _RANK_BITS - rest.bit_length() + 1)
    return registers


def estimate_distinct(registers: bytearray) -> int:
    """Estimate how many distinct hashes a sketch has seen.

    This is Ertl's estimator, which needs no bias table where many registers are still empty.
    """
    counts = Counter(registers)
    empty = counts[0] / REGISTERS
    correction = empty
    weight = 1.0
    while empty:
        empty *= empty
        correction += empty * weight
        weight *= 2
    filled = math.fsum(count * 2.0**-rank for rank, count in counts.items() if rank)
    return round(REGISTERS**2 / (2 * math.log(2)) / (REGISTERS * correction + filled))
