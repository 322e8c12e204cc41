"""`mrjob.protocol`: how a key and a value are written as a line of bytes, and read back."""

import ast
import importlib
import json
import pickle
from typing import Any

from mr_mrjob.api.py2 import to_unicode

Pair = tuple[Any, Any]


class _Serializer:
    """Converts one object to bytes that have no TAB or line end, and back."""

    def _dumps(self, value: Any) -> bytes:
        raise NotImplementedError

    def _loads(self, data: bytes) -> Any:
        raise NotImplementedError


class _KeyCachingProtocol(_Serializer):
    """Writes a key, a TAB and a value. Jobs subclass it by this name, despite the underscore."""

    def read(self, line: bytes) -> Pair:
        key, tab, value = line.partition(b"\t")
        if not tab:
            raise ValueError(f"{type(self).__name__} needs a TAB between the key and the value")
        return self._loads(key), self._loads(value)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(key) + b"\t" + self._dumps(value)


class _ValueProtocol(_Serializer):
    """Writes only the value, and reads the key as None."""

    def read(self, line: bytes) -> Pair:
        return None, self._loads(line)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(value)


class _Json(_Serializer):
    def _dumps(self, value: Any) -> bytes:
        return json.dumps(value).encode()

    def _loads(self, data: bytes) -> Any:
        return json.loads(data.decode())


class _JsonLibrary(_Serializer):
    """JSON as another library writes it. The library is imported only when it is used."""

    _library: str

    def _dumps(self, value: Any) -> bytes:
        return str(importlib.import_module(self._library).dumps(value)).encode()

    def _loads(self, data: bytes) -> Any:
        return importlib.import_module(self._library).loads(data.decode())


class _Pickle(_Serializer):
    def _dumps(self, value: Any) -> bytes:
        # A fixed version, so that nodes with different Pythons write equal keys alike.
        return pickle.dumps(value, 4).decode("latin-1").encode("unicode_escape")

    def _loads(self, data: bytes) -> Any:
        return pickle.loads(data.decode("unicode_escape").encode("latin-1"))


class _Repr(_Serializer):
    def _dumps(self, value: Any) -> bytes:
        return repr(value).encode()

    def _loads(self, data: bytes) -> Any:
        return ast.literal_eval(data.decode())


class StandardJSONProtocol(_Json, _KeyCachingProtocol):
    """A key and a value as JSON."""


class StandardJSONValueProtocol(_Json, _ValueProtocol):
    """A value as JSON."""


class RapidJSONProtocol(_JsonLibrary, _KeyCachingProtocol):
    """A key and a value as rapidjson writes them."""

    _library = "rapidjson"


class RapidJSONValueProtocol(_JsonLibrary, _ValueProtocol):
    """A value as rapidjson writes it."""

    _library = "rapidjson"


class SimpleJSONProtocol(_JsonLibrary, _KeyCachingProtocol):
    """A key and a value as simplejson writes them."""

    _library = "simplejson"


class SimpleJSONValueProtocol(_JsonLibrary, _ValueProtocol):
    """A value as simplejson writes it."""

    _library = "simplejson"


class UltraJSONProtocol(_JsonLibrary, _KeyCachingProtocol):
    """A key and a value as ujson writes them."""

    _library = "ujson"


class UltraJSONValueProtocol(_JsonLibrary, _ValueProtocol):
    """A value as ujson writes it."""

    _library = "ujson"


class PickleProtocol(_Pickle, _KeyCachingProtocol):
    """A key and a value as escaped pickles."""


class PickleValueProtocol(_Pickle, _ValueProtocol):
    """A value as an escaped pickle."""


class ReprProtocol(_Repr, _KeyCachingProtocol):
    """A key and a value as Python literals."""


class ReprValueProtocol(_Repr, _ValueProtocol):
    """A value as a Python literal."""


class BytesProtocol:
    """A key and a value that are bytes already. One that is None is left out, with the TAB."""

    def read(self, line: bytes) -> Pair:
        key, tab, value = line.partition(b"\t")
        return key, value if tab else None

    def write(self, key: Any, value: Any) -> bytes:
        return b"\t".join(part for part in (key, value) if part is not None)


class BytesValueProtocol:
    """The whole line as bytes."""

    def read(self, line: bytes) -> Pair:
        return None, line

    def write(self, key: Any, value: bytes) -> bytes:
        return value


class TextProtocol:
    """A key and a value that are text. One that is None is left out, with the TAB."""

    def read(self, line: bytes) -> Pair:
        key, tab, value = to_unicode(line).partition("\t")
        return key, value if tab else None

    def write(self, key: Any, value: Any) -> bytes:
        return b"\t".join(part.encode() for part in (key, value) if part is not None)


class TextValueProtocol:
    """The whole line as text: UTF-8, or else Latin-1."""

    def read(self, line: bytes) -> Pair:
        return None, to_unicode(line)

    def write(self, key: Any, value: str) -> bytes:
        return value.encode()


# mrjob takes the fastest JSON library that is installed. Here the lines never depend on that.
JSONProtocol = StandardJSONProtocol
JSONValueProtocol = StandardJSONValueProtocol
RawProtocol = TextProtocol
RawValueProtocol = TextValueProtocol
