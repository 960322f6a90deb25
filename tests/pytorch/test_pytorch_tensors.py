"""The records of PyTorch's own allocators, against what PyTorch says."""

import pytest

from tests.pytorch.harness import ALLOCATORS, result_of
from tests.scenarios.listings import FRAMEWORK, FREE_KNOWN, HOST, PEAK, RETRIED, read

# A real GPU is filled with plain allocations only.
CASES = [pytest.param("default", marks=pytest.mark.gpu), "expandable", "async"]

JOB = """
    import json
    import os
    import torch

    def block(mebibytes, device="cuda"):
        return torch.empty(mebibytes << 20, dtype=torch.uint8, device=device)

    on_cpu = block(3, "cpu")
    data = torch.utils.data.TensorDataset(torch.zeros(8, 1024))
    kept = [block(30), block(50)]
    assert len(list(torch.utils.data.DataLoader(data, num_workers=1))) == 8
    most = torch.cuda.mem_get_info()[0] * 6 // 10 >> 20
    block(most)
    block(most + 100)
    del kept[0]
    try:
        block(2 * most)
    except torch.OutOfMemoryError:
        stats = torch.cuda.memory_stats()
    keys = ["allocated_bytes.all.peak", "reserved_bytes.all.peak", "allocated_bytes.all.current"]
    block(200)
    torch.cuda.empty_cache()
    values = [*(stats[key] for key in keys), torch.cuda.memory_reserved()]
    print("RESULT", json.dumps(values), flush=True)
    os._exit(0)  # before a free can report the new totals
"""


@pytest.mark.parametrize("allocator", CASES)
def test_the_peak_and_a_failure_are_listed_to_the_byte(pytorch, allocator):
    options = {"PYTORCH_CUDA_ALLOC_CONF": ALLOCATORS[allocator], "SIM_DEVICE_BYTES": 4 << 30}
    allocated, reserved, at_failure, reserved_at_end = result_of(
        pytorch.run(pytorch.write(JOB), capture="watch", **options)
    )
    memory = read(pytorch)
    assert memory.peaks() == (allocated, reserved)
    peak = memory.listings(PEAK)[-1]
    assert (len(peak.tensors), sum(row.bytes for row in peak.tensors)) == (3, allocated)
    assert {memory.owner(row) for row in peak.cuda} == {"libc10_cuda.so"}
    if allocator != "async":
        assert memory.last_sample().reserved_bytes == reserved_at_end
    assert 3 << 20 in [row.bytes for row in memory.listings(PEAK, HOST)[-1].tensors]
    *earlier, failure = memory.failures()
    assert failure.flags == FREE_KNOWN | (0 if allocator == "async" else FRAMEWORK)
    assert [row.bytes for row in memory.listing_of(failure).tensors] == [at_failure]
    assert all(each.flags & RETRIED for each in earlier)
    assert failure.retries == (1 if allocator == "default" else 0)
