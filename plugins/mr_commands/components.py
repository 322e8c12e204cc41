"""The mapper and the reducer that hand a task's records to a program."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mrcore import (
    Emitted,
    Fields,
    Json,
    Mapper,
    MRError,
    Record,
    Reducer,
    UsageError,
    encode,
    printable,
    texts,
)

Argv = str | Sequence[str | os.PathLike[str]]

_SHELL_WORDS = {"|", "||", "&&", ";", "<", ">", ">>"}


class _Command:
    """Collects records in a temporary file, and runs the program on that file in `end`."""

    emits: Any
    # A program reads lines, so it can only get escapes.
    _mr_expects_escapes = True

    def __init__(self, argv: Argv, emits: Fields = ("key", "value")) -> None:
        self.argv, self.emits = _words(argv), emits

    def begin(self) -> Emitted:
        import tempfile

        self._input = tempfile.TemporaryFile()  # noqa: SIM115
        return None

    def _feed(self, record: Record) -> None:
        try:
            self._input.write(encode("\t".join(texts(record)) + "\n"))
        except OSError as error:
            # Or --max-bad would let a full disk pass for bad records.
            raise MRError(f"cannot keep the input of {self.argv[0]} in TMPDIR: {error}") from None

    def end(self: Any) -> Iterator[tuple[Any, ...]]:
        from mr_commands.program import environment, output_of

        width = len(self.emits)
        kinds = self.emits.values() if isinstance(self.emits, Mapping) else ()
        packed = [i for i, kind in enumerate(kinds) if kind is Json]
        variables = environment(self.task_config())
        with self._input:
            self._input.seek(0)
            lines = output_of(self.argv, self._input, variables, self.side_files(), self.increment)
            for line in lines:
                cells: list[Any] = line.split("\t")
                if len(cells) > width:
                    names = tuple(f"field{i}" for i in range(len(cells)))
                    raise MRError(
                        f"{self.argv[0]} wrote a line of {len(cells)} fields, and `emits` has"
                        f" {width}: {printable(line, 200)}\nName them all, as in emits={names}."
                    )
                cells += [""] * (width - len(cells))
                for i in packed:
                    cells[i] = Json(cells[i] or "null")
                yield tuple(cells)


class CommandMap(_Command, Mapper):
    """Map with a Streaming program, which reads and writes TAB-separated lines.

    No shell is involved. `emits` names the fields of the lines that the program writes.

    Example: mr run --map 'CommandMap(["cut", "-f1,6"])' -i logs
    """

    restarts_per_file = True

    def process(self, input: Record, output: Record) -> Emitted:
        self._feed(input)
        return None


class CommandReduce(_Command, Reducer):
    """Reduce with a Streaming program, which reads the sorted lines of a whole part.

    No shell is involved. `emits` names the fields of the lines that the program writes.

    Example: mr run --map CopyMap --reduce 'CommandReduce(["uniq"], ["ip"])' -i logs
    """

    def __init__(self, argv: Argv, emits: Fields = ("key", "value"), key_fields: int = 1) -> None:
        super().__init__(argv, emits)
        self.key_fields = key_fields

    def reduce(self, key: Any, records: Iterator[Record]) -> Emitted:
        for record in records:
            self._feed(record)
        return None


def _words(argv: Argv) -> list[str]:
    """Return the program and its arguments, splitting a text as a shell would."""
    import shlex

    try:
        words = shlex.split(argv) if isinstance(argv, str) else [os.fsdecode(word) for word in argv]
    except (TypeError, ValueError):
        words = []
    if not words:
        raise UsageError(
            f'argv must be a list of texts, such as ["python3", "map.py"], not {argv!r}'
        )
    if isinstance(argv, str) and _SHELL_WORDS.intersection(words):
        raise UsageError(f'there is no shell to run {argv!r}; write ["sh", "-c", {argv!r}]')
    return words
