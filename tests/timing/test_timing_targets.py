"""Agreement with Triton and torch.profiler, and many calls in one process. Without the preload,
CUDA has started before gpushim is first used."""

import itertools
import statistics

import pytest

from tests.scenarios.harness import MIB, REAL_GPU
from tests.timing.harness import MODES, MS, US, Timed

pytestmark = [pytest.mark.gpu, pytest.mark.alone]

# Each case's peer, and about how long its kernel must last on a GPU to be the one that is meant.
PEERS = {
    "events_1_ms": ("bench", "do_bench", 1 * MS),
    "kernels_1_ms": ("bench_kernels", "torch.profiler", 1 * MS),
    "kernels_10_us": ("bench_kernels", "torch.profiler", 10 * US),
}


@pytest.mark.parametrize("mode", MODES)
def test_times_agree_with_the_peers(tmp_path, mode, record_property):
    found, checks = Timed(tmp_path).results("agreement", mode), {}
    for case, (ours, peer, length_ns) in PEERS.items():
        if found[case] is None and not REAL_GPU:
            continue  # the simulated stack has no Triton
        checks[case] = isinstance(found[case], list)
        if checks[case]:
            our_ns, their_ns = found[case]
            times = f"{our_ns / US:.2f} us, {peer} {their_ns / US:.2f}"
            record_property("figure", f"{ours}, {mode}: {times} ({our_ns / their_ns - 1:+.2%})")
            checks[case] = abs(our_ns / their_ns - 1) <= 0.03
            checks[f"{case}'s length"] = not REAL_GPU or 0.4 < their_ns / length_ns < 2
    inside = found["inside_the_profiler"]
    checks["own_stream"] = 1.99 * MS < found["own_stream"].get("min_ns", 0) < 2.06 * MS
    checks["inside_the_profiler"] = inside.get("theirs") == 5 and inside["timing"]["why_untimed"]
    checks["torch_memory"] = found["torch_memory"] == 0
    assert not [name for name, held in checks.items() if not held], found


@pytest.mark.parametrize("mode", MODES)
def test_200_calls_all_work_in_flat_memory(tmp_path, mode, record_property):
    found = Timed(tmp_path).results("repeated", mode)["calls"]
    assert "raised" not in found, found
    growth = {key: found[key][-1] - found[key][0] for key in ("host_bytes", "gpu_bytes", "files")}
    # The shim's buffers are first touched at some point on the way, which the median passes over.
    a_call = statistics.median(b - a for a, b in itertools.pairwise(found["host_bytes"])) / 20
    figure = (
        f"growth over calls 21 to 200, {mode}: {growth}; usually {a_call:.0f} host bytes a call"
    )
    record_property("figure", figure)
    assert found["launches"] == [5] * 200
    assert growth["gpu_bytes"] <= 0 and growth["files"] <= 0
    assert growth["host_bytes"] < 8 * MIB and a_call < 8192
