"""The block parser of JSON Lines where msgspec is not installed, as on a cluster's nodes."""

import json
from collections.abc import Sequence
from itertools import repeat
from operator import methodcaller
from typing import Any

from mr_importers.apps.json_values import ODD_ESCAPE, Keys, is_too_large
from mrcore import decode

# Numbers stay as they were written.
_scan = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).raw_decode
# The texts of the values that are not texts yet. No number is left that could equal a boolean.
_CONSTANTS = {None: "", True: "true", False: "false"}

# For each key, the position of its field, or else the keys within it.
_Tree = dict[str, Any]


class PlainJsonBlockParser:
    """Reads the blocks in which `parse` would note nothing, and no wanted value is a container.

    Raises ValueError for names that it cannot read.
    """

    def __init__(self, names: Sequence[str], wanted: Sequence[int], keys: Keys) -> None:
        if keys != "all":
            raise ValueError("it reads only lines whose keys are all among the names")
        self._wanted = wanted
        self._tree: _Tree = {}
        for position, name in enumerate(names):
            *parents, key = name.split(".")
            tree = self._tree
            for parent in parents:
                tree = tree.setdefault(parent, {})
                if not isinstance(tree, dict):
                    raise ValueError("a field lies within another")
            if tree.setdefault(key, position) != position:
                raise ValueError("a field lies within another")

    def __call__(self, block: bytes) -> Sequence[Sequence[str]] | None:
        if b"\\" in block and ODD_ESCAPE.search(block):
            return None
        if any(map(is_too_large, block.split(b"\n"))):
            return None
        lines = decode(block).split("\n")[:-1]
        columns: dict[int, list[str]] = {}
        try:
            records, ends = zip(*map(_scan, lines), strict=True)
            if list(ends) != list(map(len, lines)):
                return None
            self._collect(records, self._tree, columns)
        except (ValueError, TypeError):
            return None
        return [columns[position] for position in self._wanted]

    def _collect(self, objects: Sequence[Any], tree: _Tree, columns: dict[int, list[str]]) -> None:
        """Put the wanted values of some objects in `columns`. Raise if any object is unusual."""
        if set(map(type, objects)) != {dict} or not set().union(*objects) <= tree.keys():
            raise ValueError("not an object of known keys")
        for key, below in tree.items():
            if isinstance(below, dict):
                self._collect(list(map(methodcaller("get", key, {}), objects)), below, columns)
            elif below in self._wanted:
                values: list[Any] = list(map(dict.get, objects, repeat(key)))
                # An array or an object cannot be looked up, and raises TypeError.
                columns[below] = list(map(_CONSTANTS.get, values, values))
