"""Reject the records that a mapper, or the fields and filters before it, failed on."""

from mrcore.errors import MRError, headline, user_traceback
from mrcore.model import true_text
from mrcore.streaming.batches import Batch
from mrcore.streaming.plan import BoundMapper
from mrcore.streaming.tally import (
    BAD,
    Reject,
    TaskFailure,
)
from mrcore.streaming.task import Task

# Why records cannot be mapped, by their index in the batch. None means that one is too short.
RowErrors = dict[int, Exception | None]


class BadRecordReporter:
    """Rejects the bad records of one batch, in the order of their lines.

    Selection finds its errors before the mapper runs. They wait here until their turn comes.
    """

    def __init__(self, batch: Batch, bound: BoundMapper, stage: int, task: Task) -> None:
        self._batch = batch
        self._bound = bound
        self._stage = stage
        self._task = task
        # The earliest is at the end.
        self._deferred: list[tuple[int, Exception | None]] = []

    def defer(self, errors: RowErrors) -> None:
        self._deferred = sorted(errors.items(), reverse=True)

    def flush(self, before: float = float("inf")) -> None:
        """Reject the records with deferred errors: all, or those before an index."""
        while self._deferred and self._deferred[-1][0] < before:
            index, error = self._deferred.pop()
            if error is None:
                self.reject(index, IndexError(), self._why_short(index))
            else:
                self.reject(index, error)

    def reject(self, index: int, error: BaseException, reason: str | None = None) -> None:
        """Reject a record, or stop the task if the error is of a kind that --max-bad cannot pass.

        A `reason` is shown in place of the error and its traceback.
        """
        self.flush(before=index)
        if _has_left_debugger(error):
            raise KeyboardInterrupt
        trace = "" if reason or isinstance(error, MRError) else user_traceback(error)
        batch = self._batch
        line, text = batch.origin(index)
        text = true_text.escaped(text)
        reason = true_text.escaped(reason or headline(error))
        reject = Reject(BAD, self._stage, batch.file, batch.offset, line, reason, text, trace)
        if isinstance(error, MRError | MemoryError | SystemExit):
            raise TaskFailure("", reject) from error
        self._task.reject(reject)

    def _why_short(self, index: int) -> str:
        fields = self._batch.origin(index)[1].count("\t") + 1
        hint = "" if self._bound.layout.named else " (raw logs need --format)"
        return f"the line has {fields} of the {self._bound.wanted[-1] + 1} fields needed{hint}"


def _has_left_debugger(error: BaseException) -> bool:
    """Return whether the user quit pdb, which raises BdbQuit, or from Python 3.14 exits."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    in_pdb = trace is not None and trace.tb_frame.f_globals.get("__name__") == "pdb"
    return type(error).__name__ == "BdbQuit" or (in_pdb and isinstance(error, SystemExit))
