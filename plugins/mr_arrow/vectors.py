"""pyarrow, loaded as cheaply as it can be, and arrays made without its conversions.

`pyarrow.compute` spends longer writing its docstrings than a small task takes, and `pyarrow.array`
imports pandas wherever that is installed. So this uses the kernels and the buffers directly.
"""

import sys
from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from mrcore import decode, encode
from mrcore.seams import Shortcut

# pyarrow works without numpy, which would double the time that a worker takes to load it.
_unloaded = Shortcut.in_worker and "numpy" not in sys.modules
if _unloaded:
    sys.modules["numpy"] = None  # type: ignore[assignment]
try:
    import pyarrow as pa
    import pyarrow._compute as kernels
finally:
    if _unloaded:
        del sys.modules["numpy"]

__all__ = ["kernels", "pa"]

if _unloaded:
    # pyarrow's own allocator hands pages back so eagerly that faults take a tenth of the time.
    pa.set_memory_pool(pa.system_memory_pool())

Array = Any
# The wanted columns of some records, as bytes with no TAB or LF.
Columns = list[Array]

_TYPES = {"B": pa.uint8(), "i": pa.int32(), "q": pa.int64()}
_function = cache(kernels.get_function)


def call(kernel: str, *arguments: Any, options: Any = None) -> Array:
    return _function(kernel).call(arguments, options)


def cast(values: Array, type: Any) -> Array:
    return call("cast", values, options=kernels.CastOptions(type))


def take(values: Array, indexes: Array) -> Array:
    """Return the values at these indexes, which must be in range."""
    return call("array_take", values, indexes, options=_UNCHECKED)


def keep(values: Array, mask: Array) -> Array:
    return call("array_filter", values, mask)


def cut(values: Array, start: int, stop: int) -> Array:
    return call("binary_slice", values, options=kernels.SliceOptions(start, stop))


def numbers(values: Iterable[int], code: str = "q") -> Array:
    held = array(code, values)
    return pa.Array.from_buffers(_TYPES[code], len(held), [None, pa.py_buffer(held)])


def number(value: int, code: str = "q") -> Any:
    return numbers([value], code)[0]


def flags(values: Iterable[bool]) -> Array:
    return cast(numbers(values, "B"), pa.bool_())


def octets(block: bytes) -> Array:
    return pa.Array.from_buffers(pa.uint8(), len(block), [None, pa.py_buffer(block)])


def bytes_of(values: Array) -> bytes:
    """Return the bytes of octets that a kernel has just made."""
    return bytes(memoryview(values.buffers()[1])[: len(values)])


def one_value(value: bytes) -> Array:
    ends = pa.py_buffer(array("i", [0, len(value)]))
    return pa.Array.from_buffers(pa.binary(), 1, [None, ends, pa.py_buffer(value)])


def column_of(values: Sequence[Any]) -> Array:
    """Return an array of the bytes of these values: texts or bytes, with no LF."""
    lines = encode("\n".join(values)) if isinstance(values[0], str) else b"\n".join(values)
    return call("split_pattern", one_value(lines), options=_AT_LF).values


def joined(columns: Columns) -> Array:
    """Return each record as one value, with TABs between its fields."""
    return call("binary_join_element_wise", *columns, _TAB) if columns[1:] else columns[0]


def concatenated(values: Array, separator: bytes) -> bytes:
    """Return all the values as one, with a separator between them."""
    one_list = pa.ListArray.from_arrays(numbers([0, len(values)], "i"), values)
    whole: bytes = call("binary_join", one_list, one_value(separator)[0])[0].as_py()
    return whole


def texts_in(values: Array) -> list[str]:
    """Return the texts of some values with no LF, much faster than `to_pylist`."""
    return decode(concatenated(values, b"\n")).split("\n")


def numbers_in(values: Array) -> Sequence[int]:
    """Return the items of an array of int32 or int64 with no nulls, without an object for each."""
    items = array("q" if values.type == pa.int64() else "i")
    data = memoryview(values.buffers()[1]).cast("B")[items.itemsize * values.offset :]
    items.frombytes(data[: items.itemsize * len(values)])
    return items


def paired(first: Array, second: Array, height: int, width: int) -> Array:
    """Return `first * width + second` for two arrays of int32 below `height` and `width`."""
    if height == 1 or width == 1:
        return second if height == 1 else first
    scale = number(width, "i" if height * width < 1 << 31 else "q")
    return call("add", call("multiply", first, scale), second)


def as_digits(values: Array) -> Array:
    """Return integers as the bytes of their texts."""
    return cast(values, pa.string()).view(pa.binary())


def counting_up(size: int) -> Array:
    """Return the numbers from 0 up to `size`."""
    ones = pa.repeat(ONE, size)
    return call("cumulative_sum", ones, options=kernels.CumulativeOptions(number(-1, "i")))


class Positions:
    """Finds where a mask is true, several times as fast as the kernel for that."""

    def __init__(self) -> None:
        self._all = counting_up(1)

    def up_to(self, size: int) -> Array:
        """Return the numbers from 0 up to `size`."""
        if len(self._all) < size:
            self._all = counting_up(size + size // 8)
        return self._all.slice(0, size)

    def of(self, mask: Array) -> Array:
        """Return the position of each true item."""
        return keep(self.up_to(len(mask)), mask)


ONE = number(1, "i")
_UNCHECKED = kernels.TakeOptions(boundscheck=False)
_AT_LF = kernels.SplitPatternOptions(b"\n")
_TAB = one_value(b"\t")[0]
