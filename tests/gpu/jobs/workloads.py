"""Small workloads. Each sets itself up and returns a step, which waits for the GPU and returns
its result. Results repeat to the bit: sums are of small whole numbers, or ordered."""

import hashlib


def digest(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def whole_numbers(*shape):
    import numpy

    return numpy.random.default_rng(0).integers(-3, 4, shape).astype("float32")


def torch_training():
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    layer = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    model = torch.nn.Sequential(
        torch.nn.Conv1d(32, 32, 3, padding=1), torch.nn.TransformerEncoder(layer, 2)
    ).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(4, 32, 64).cuda()
    target = torch.randn(4, 32, 64).cuda()

    def step():
        with torch.cuda.nvtx.range("step"):
            optimizer.zero_grad()
            with torch.cuda.nvtx.range("forward"), sdpa_kernel(SDPBackend.MATH):
                loss = (model(batch) - target).square().mean()
            loss.backward()
            optimizer.step()
            return loss.item()

    return step


def torch_compile():
    import torch

    matrix = torch.from_numpy(whole_numbers(256, 256)).cuda()
    function = torch.compile(lambda x: (torch.relu(x @ x) + 1).sum(1), fullgraph=True)
    return lambda: digest(function(matrix).cpu().numpy())


def torch_graph():
    import torch

    values = torch.from_numpy(whole_numbers(4096)).cuda()
    values.add_(1).neg_()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(10):
            values.add_(1)
        values.neg_()

    def step():
        graph.replay()
        return digest(values.cpu().numpy())

    return step


def torch_long_kernels():
    """Kernels of tens to hundreds of microseconds, too brief for the card to slow its clock."""
    import torch

    torch.manual_seed(0)
    matrix = torch.randn(1536, 1536, device="cuda")
    wide = torch.randn(8192, 8192, device="cuda")
    narrow = torch.randn(3072, 4096, device="cuda")

    def step():
        wide.mul(2)
        wide.softmax(1)
        narrow.neg()
        torch.nn.functional.layer_norm(wide, (8192,))
        return (matrix @ matrix)[0, 0].item()

    return step


def triton_kernel():
    import torch

    from tests.gpu.jobs.triton_add import add_one

    values = torch.from_numpy(whole_numbers(4096)).cuda()

    def step():
        for _ in range(25):
            add_one[(16,)](values, BLOCK=256)
        return digest(values.cpu().numpy())

    return step


def jax_jit():
    import jax
    import numpy

    assert jax.default_backend() == "gpu", f"JAX runs on {jax.default_backend()}"

    @jax.jit
    def function(x):
        for _ in range(4):
            x = jax.numpy.clip(x @ x.T, -3, 3)
        return x.sum(1)

    matrix = jax.device_put(whole_numbers(256, 256))
    return lambda: digest(numpy.asarray(function(matrix)))


def cupy_arrays():
    import cupy

    source = 'extern "C" __global__ void raw_add(float *x) { x[threadIdx.x] += 1; }'
    raw_add = cupy.RawKernel(source, "raw_add")
    matrix = cupy.asarray(whole_numbers(256, 256))

    def step():
        raw_add((1,), (256,), (matrix,))
        return digest(cupy.maximum(matrix @ matrix, 0).sum(axis=1).get())

    return step


WORKLOADS = {
    "training": torch_training,
    "compile": torch_compile,
    "torch-graph": torch_graph,
    "long-kernels": torch_long_kernels,
    "triton": triton_kernel,
    "jax": jax_jit,
    "cupy": cupy_arrays,
}
