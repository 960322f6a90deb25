"""Many workers that stay alive and take turns. One that fails is set aside, and the rest go on."""

import random
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from scripts.bench.results import BenchError
from scripts.bench.stack import Stack, Variables
from scripts.bench.worker import Variant, Worker

START_LIMIT_S, PEER_GRACE_S, END_LIMIT_S = 150, 20, 40
STEPS_A_TURN = 2


class Pool:
    def __init__(self, stack: Stack, failures: dict[Variant, str], settings: Variables) -> None:
        self.stack, self.failures, self.settings = stack, failures, settings
        self.workers: list[Worker] = []

    def of(self, variant: Variant) -> list[Worker]:
        return [worker for worker in self.workers if worker.variant == variant]

    def _note_failure(self, variant: Variant, error: Exception) -> None:
        if variant not in self.failures:
            print(f"  {variant.name}: {error}")
        self.failures.setdefault(variant, str(error))

    def attempt(self, worker: Worker, action: Callable[[Worker], None]) -> None:
        try:
            action(worker)
        except BenchError as error:
            self._note_failure(worker.variant, error)
            self.workers.remove(worker)
            worker.close()

    def _attempt_all(self, workers: Sequence[Worker], action: Callable[[Worker], None]) -> None:
        with ThreadPoolExecutor(max(1, len(workers))) as threads:
            list(threads.map(lambda worker: self.attempt(worker, action), list(workers)))

    def start(self, variants: Sequence[Variant]) -> None:
        """Starts one worker for each entry, in an order that favours no variant."""
        for variant in random.sample(variants, len(variants)):
            try:
                self.workers.append(Worker(variant, self.stack, self.settings))
            except (BenchError, OSError) as error:
                self._note_failure(variant, error)
        for peer, limit_s in ((False, START_LIMIT_S), (True, PEER_GRACE_S)):
            self._await_start([w for w in self.workers if w.variant.peer == peer], limit_s)
        # A profiler may wait for a quiet GPU to detach, and this is the first quiet moment.
        time.sleep(1)

    def _await_start(self, workers: Sequence[Worker], limit_s: float) -> None:
        deadline = time.monotonic() + limit_s
        self._attempt_all(workers, lambda worker: worker.await_start(deadline))

    def run_round(self, variants: Collection[Variant]) -> None:
        players = [worker for worker in self.workers if worker.variant in variants]
        for worker in random.sample(players, len(players)):
            self.attempt(worker, lambda player: player.take_turn(STEPS_A_TURN))

    def finish(self, check: Callable[[Worker], None]) -> None:
        """Ends and checks all workers. One that fails now keeps its times, with the failure."""
        deadline = time.monotonic() + END_LIMIT_S

        def end(worker: Worker) -> None:
            try:
                worker.ask_to_stop()
                worker.await_end(deadline)
                check(worker)
            except (BenchError, KeyError, ValueError) as error:
                self._note_failure(worker.variant, error)

        self._attempt_all(self.workers, end)

    def close(self) -> None:
        for worker in self.workers:
            worker.close()
