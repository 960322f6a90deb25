"""What each job does in a step. The caller waits for the GPU afterwards.

With BENCH_DDP, a model trains under DDP over NCCL, as its only rank.
"""

import ctypes
import importlib
import os
from collections.abc import Callable
from typing import Any

# Loaded by name, so that this file can be type-checked where PyTorch is not installed.
torch: Any = importlib.import_module("torch")

Step = Callable[[], None]
SIMULATED = bool(os.environ.get("BENCH_SIMULATED"))
WIDTH, HEADS, LAYERS, VOCABULARY, SEQUENCES, CONTEXT = 512, 8, 8, 4096, 2, 512


def distribute(model: Any) -> Any:
    store, device = torch.distributed.HashStore(), torch.device("cuda", 0)
    torch.distributed.init_process_group(
        "nccl", store=store, rank=0, world_size=1, device_id=device
    )
    # The simulated GPU reads back zeros, so there DDP must neither check nor reorder parameters.
    return torch.nn.parallel.DistributedDataParallel(
        model, init_sync=not SIMULATED, find_unused_parameters=SIMULATED
    )


def trainer(layers: int, shape: tuple[int, int, int], precision: Any) -> Step:
    layer = torch.nn.TransformerEncoderLayer(shape[2], 8, 4 * shape[2], batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers).to("cuda", precision)
    if os.environ.get("BENCH_DDP"):
        model = distribute(model)
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(shape).to("cuda", precision)

    def step() -> None:
        optimizer.zero_grad()
        model(batch).float().square().mean().backward()
        optimizer.step()

    return step


def training() -> Step:
    return trainer(12, (4, 128, 256), torch.bfloat16)


def compute() -> Step:
    """float32 keeps the GPU busy with a model so small that dozens of processes fit."""
    return trainer(2, (4, 1024, 1024), torch.float32)


class DecoderLayer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.norms = torch.nn.ModuleList(torch.nn.RMSNorm(WIDTH) for _ in range(2))
        self.project = torch.nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = torch.nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = torch.nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = torch.nn.Linear(2 * WIDTH, WIDTH, bias=False)
        self.register_buffer("cache", torch.zeros(2, SEQUENCES, HEADS, CONTEXT, WIDTH // HEADS))

    def forward(self, state: Any, position: Any) -> Any:
        parts = self.project(self.norms[0](state)).view(SEQUENCES, 3, HEADS, 1, -1).transpose(0, 1)
        self.cache.index_copy_(3, position, parts[1:])
        scores = parts[0] @ self.cache[0].mT * (WIDTH // HEADS) ** -0.5
        state = state + self.mix((scores.softmax(-1) @ self.cache[1]).view(SEQUENCES, WIDTH))
        gate, value = self.up(self.norms[1](state)).chunk(2, -1)
        return state + self.down(torch.nn.functional.silu(gate) * value)


def decoder() -> tuple[Step, Any]:
    """What makes the next token of each sequence in place, and those tokens."""
    ends = [torch.nn.Embedding(VOCABULARY, WIDTH), torch.nn.Linear(WIDTH, VOCABULARY, bias=False)]
    modules = torch.nn.ModuleList(ends + [DecoderLayer() for _ in range(LAYERS)])
    embed, head, *layers = modules.to("cuda", torch.bfloat16).requires_grad_(False)
    tokens, position = (torch.zeros(n, dtype=torch.long, device="cuda") for n in (SEQUENCES, 1))

    def advance() -> None:
        state = embed(tokens)
        for layer in layers:
            state = layer(state, position)
        tokens.copy_(head(state).argmax(-1))
        position.add_(1).remainder_(CONTEXT)

    return advance, tokens


def decode() -> Step:
    advance, tokens = decoder()

    def step() -> None:
        advance()
        tokens.tolist()

    return step


def graph() -> Step:
    advance, tokens = decoder()
    captured, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        advance()
    with torch.cuda.graph(captured, stream=stream):
        advance()

    # The graph does not keep the model's tensors alive.
    def step(model: Step = advance) -> None:
        captured.replay()
        tokens.tolist()

    return step


def threads() -> Step:
    library = ctypes.CDLL(os.path.join(os.environ["BENCH_LIBRARIES"], "libthreads.so"))
    library.threads_start()
    library.threads_step.restype = None
    step: Step = library.threads_step
    return step


BUILDERS = {builder.__name__: builder for builder in (training, compute, decode, graph, threads)}


def build(name: str) -> Step:
    torch.manual_seed(0)
    if SIMULATED:
        torch.backends.cuda.enable_cudnn_sdp(False)
    return BUILDERS[name]()
