"""The ways in which a job runs, and the parts of the benchmark that compare them."""

from collections.abc import Sequence

from scripts.bench.worker import Variant

BARE, BARE_AGAIN = Variant("bare"), Variant("bare again")
CONTROLS = [BARE, BARE_AGAIN]
WATCHING = Variant("watching", "watch", limit=1.01)
AFTER = Variant("after a window", "watch", "after_window", limit=1.01)
WITH_NCCL = Variant("watching with NCCL and NVML", "watch", limit=1.01)
TRACING = Variant("tracing", "all")
FLOOR = Variant("CUPTI alone", "floor", "floor")
WHOLE_GRAPHS = Variant("CUPTI, whole graphs", "floor", "floor", setting="graphs")
OTHER_FLOORS = [
    Variant("CUPTI, one shared buffer", "floor", "floor", setting="shared"),
    Variant("CUPTI, zeroed buffers", "floor", "floor", setting="zeroed"),
    Variant("CUPTI, pinned buffers", "floor", "floor", setting="pinned"),
    WHOLE_GRAPHS,
    # Like a peer, it may be missing.
    Variant("CUPTI, hardware trace", "floor", "hardware", peer=True),
]
STACKS = Variant("tracing with stacks", "all", record="+stacks", limit=1.18)
EVERYTHING = Variant("everything on", "all", record="+stacks,+ops,+shapes", limit=1.35)
PEERS = [
    Variant("Proton", mode="proton", peer=True),
    Variant("Nsight Systems", "nsys", "nsight", peer=True),
    Variant("torch.profiler (GPU)", mode="torch_profiler", peer=True),
]
FULL_PEER = Variant("torch.profiler (everything)", mode="torch_profiler_full", peer=True)
# Turns cut a trace into small chunks, so its size comes from a job that runs without a pause.
UNBROKEN = Variant("tracing, unbroken", "all")

OF_PART = {
    "watching": [*CONTROLS, WATCHING, AFTER],
    "steps": [*CONTROLS, WATCHING, AFTER, TRACING, FLOOR, *PEERS],
    "table": [*CONTROLS, WATCHING, AFTER, TRACING, STACKS, FLOOR, *PEERS],
    "detail": [*CONTROLS, STACKS, EVERYTHING, FULL_PEER],
    "floor": [*CONTROLS, FLOOR, *OTHER_FLOORS],
}


def taking_turns(parts: Sequence[str]) -> list[Variant]:
    """Each variant once, however many of the parts have it."""
    return list(dict.fromkeys(variant for part in parts for variant in OF_PART.get(part, [])))
