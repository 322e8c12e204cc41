"""One Spark job: submit it, follow its tasks' reports, and cancel it if they are not wanted."""

import contextlib
import pickle
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pyspark import InheritableThread, SparkContext, cloudpickle
from pyspark.accumulators import AddingAccumulatorParam

from mr_spark import relay
from mr_spark.session import SPARK_ERRORS, failed
from mrcore import MRError

cloudpickle.register_pickle_by_value(relay)

_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 60


class Submission:
    """One Spark job. Its tasks are numbered: those given, and then one for each partition."""

    def __init__(
        self,
        context: SparkContext,
        bundle: Any,
        tasks: Sequence[Any],
        reduce: object,
        partitions: int,
    ) -> None:
        self._context, self._bundle, self._partitions = context, bundle, partitions
        self._tasks = [pickle.dumps(task) for task in tasks]
        self._reduce = pickle.dumps(reduce)
        self._group = f"mr-{uuid.uuid4().hex}"
        # It gets a report from each attempt that ends, as it ends. The first for a task counts.
        self._reports: Any = context.accumulator([], AddingAccumulatorParam([]))
        self._error: Exception | None = None
        # A job group belongs to a thread, so the caller's own stays as it is.
        self._thread: threading.Thread = InheritableThread(self._run, daemon=True)

    def _run(self) -> None:
        context = self._context
        count = len(self._tasks)
        common = (self._bundle, self._reports)
        try:
            context.setJobGroup(self._group, self._description, interruptOnCancel=True)
            rdd = context.parallelize(list(enumerate(self._tasks)), max(1, count))
            rdd = rdd.mapPartitions(partial(relay.run_map, *common, self._partitions))
            if self._partitions:
                reduce = partial(relay.run_reduce, *common, count, self._reduce)
                rdd = rdd.partitionBy(self._partitions, int).mapPartitionsWithIndex(reduce)
            rdd.collect()
        except Exception as error:
            self._error = error

    def reports(self, title: str, reporter: Any) -> Iterator[tuple[str, bytes]]:
        """Run the job, and yield each task's host and report.

        They come once and in order, so that errors do not vary by chance.
        """
        self._description = f"mr {title}".rstrip(": ")
        self._thread.start()
        maps, total = len(self._tasks), len(self._tasks) + self._partitions
        known: dict[int, tuple[str, bytes]] = {}
        given = seen = 0
        due = time.monotonic() + _PATIENCE_SECONDS
        running = True
        while running:
            self._thread.join(_POLL_SECONDS)
            running = self._thread.is_alive()
            for number, host, report in self._reports.value[seen:]:
                known.setdefault(number, (host, report))
                seen += 1
            while given in known:
                yield known[given]
                given += 1
            if len(known) < maps:
                reporter.progress(f"{title}map", len(known) / maps)
            elif self._partitions:
                reporter.progress(f"{title}reduce", (len(known) - maps) / self._partitions)
            if running and not known and time.monotonic() > due:
                due = float("inf")
                if not self._has_begun():
                    reporter.say(
                        "waiting for executors: has the cluster cores and memory to spare?"
                    )
        if self._error:
            raise failed(self._error) from self._error
        if given < total:
            raise MRError(f"Spark lost the reports of {total - len(known)} tasks; run again")

    def _has_begun(self) -> bool:
        """Tell whether any task of the job has started on an executor."""
        tracker = self._context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self._group)))
        stages = (tracker.getStageInfo(stage) for job in jobs for stage in job.stageIds)
        return any(stage and stage.numActiveTasks + stage.numFailedTasks for stage in stages)

    def close(self) -> None:
        """Cancel the job if it still runs, and wait for it to end."""
        # Again and again, since the job may have yet to reach Spark.
        while self._thread.is_alive():
            with contextlib.suppress(*SPARK_ERRORS, OSError):
                self._context.cancelJobGroup(self._group)
            self._thread.join(10 * _POLL_SECONDS)
        # PySpark keeps every accumulator for good.
        self._reports.value = []
