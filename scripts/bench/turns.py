"""Many workers that stay alive and take turns. One that fails is set aside, and the rest go on."""

import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from scripts.bench.jobs import Job
from scripts.bench.results import BenchError
from scripts.bench.stack import Stack, Variables
from scripts.bench.worker import Stint, Variant, Worker

START_LIMIT_S, PEER_GRACE_S, PEER_BEGIN_LIMIT_S, SETTLE_LIMIT_S, END_LIMIT_S = 150, 20, 60, 40, 40

Failures = dict[tuple[Job, Variant], str]


class Pool:
    def __init__(self, stack: Stack, failures: Failures, settings: Variables) -> None:
        self.stack, self.failures, self.settings = stack, failures, settings
        self.workers: list[Worker] = []
        self.jobs: dict[Worker, Sequence[Job]] = {}
        self.left_by_peers: list[Stint] = []

    def of(self, job: Job, variant: Variant | None = None) -> list[Worker]:
        return [w for w in self.workers if job in self.jobs[w] and variant in (None, w.variant)]

    def _note_failure(self, jobs: Sequence[Job], variant: Variant, error: Exception) -> None:
        if any((job, variant) not in self.failures for job in jobs):
            print(f"  {jobs[0].label(variant.name)}: {error}")
        for job in jobs:
            self.failures.setdefault((job, variant), str(error))

    def attempt(self, worker: Worker, action: Callable[[Worker], None]) -> None:
        """Our traces are checked after exit, but a lost peer's finished jobs still count."""
        try:
            action(worker)
        except BenchError as error:
            done = [stint for stint in worker.stints if stint.end_ns and worker.variant.peer]
            self.left_by_peers += done
            self._note_failure(self.jobs[worker][len(done) :], worker.variant, error)
            self.workers.remove(worker)
            worker.close()

    def _attempt_all(self, workers: Sequence[Worker], action: Callable[[Worker], None]) -> None:
        with ThreadPoolExecutor(max(1, len(workers))) as threads:
            list(threads.map(lambda worker: self.attempt(worker, action), list(workers)))

    def start(self, entries: Sequence[tuple[Variant, Sequence[Job]]]) -> None:
        """Starts one worker for each entry, in an order that favours no variant."""
        for variant, jobs in random.sample(entries, len(entries)):
            try:
                self.workers.append(Worker(variant, self.stack, self.settings))
                self.jobs[self.workers[-1]] = jobs
            except (BenchError, OSError) as error:
                self._note_failure(jobs, variant, error)
        for peer, limit_s in ((False, START_LIMIT_S), (True, PEER_GRACE_S)):
            self._await_start([w for w in self.workers if w.variant.peer == peer], limit_s)

    def _await_start(self, workers: Sequence[Worker], limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        self._attempt_all(workers, lambda worker: worker.await_start(deadline))

    def begin(self, job: Job) -> None:
        """All build the job before any settles in: on a machine so crowded, CUPTI can be late for
        a window."""
        now, limits_s = time.monotonic(), {False: START_LIMIT_S, True: PEER_BEGIN_LIMIT_S}
        self._attempt_all(self.of(job), lambda w: w.build(job, now + limits_s[w.variant.peer]))
        deadline = time.monotonic() + SETTLE_LIMIT_S
        self._attempt_all(self.of(job), lambda worker: worker.settle(deadline))
        # A profiler may wait for a quiet GPU to detach, and this is the first quiet moment.
        time.sleep(1)
        for worker in self.workers:
            worker.hold()

    def end(self, job: Job) -> None:
        deadline = time.monotonic() + END_LIMIT_S
        self._attempt_all(self.of(job), lambda worker: worker.end(deadline))

    def finish(self, check: Callable[[Stint, Sequence[Stint]], None]) -> None:
        """Stops and checks all workers. One that fails now keeps its times, with the failure."""
        deadline = time.monotonic() + END_LIMIT_S

        def judge(stint: Stint, stints: Sequence[Stint]) -> None:
            try:
                check(stint, stints)
            except (BenchError, LookupError, TypeError, ValueError) as error:
                self._note_failure([stint.job], stint.variant, error)

        def stop(worker: Worker) -> None:
            try:
                worker.stop(deadline)
            except BenchError as error:
                self._note_failure(self.jobs[worker], worker.variant, error)
                return
            for stint in worker.stints:
                judge(stint, worker.stints)

        self._attempt_all(self.workers, stop)
        for stint in self.left_by_peers:
            judge(stint, [stint])

    def stints(self) -> list[Stint]:
        return [stint for worker in self.workers for stint in worker.stints] + self.left_by_peers

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
