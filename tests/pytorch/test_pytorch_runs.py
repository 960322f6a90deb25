import pytest

from tests.pytorch.harness import ALLOCATORS

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_training_is_traced(pytorch, allocator):
    conf = ALLOCATORS[allocator]
    result = pytorch.result("train.py", PYTORCH_CUDA_ALLOC_CONF=conf, steps="10-14")
    assert 0 < result["allocated"] <= result["reserved"]
    pytorch.whole_report()
    assert any("multi_tensor_apply_kernel" in name for name in pytorch.kernels())
