"""`profile_model`: a PyTorch model's forward and backward passes, and their peaks of memory."""

import contextlib
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import _scopes
from ._display import Grid, Shown, duration
from ._errors import Error, check_count, warn
from ._profile import profile
from ._result import Profile, Times

_DATA, _FORWARD, _BACKWARD = (
    "profile_model: data",
    "profile_model: forward",
    "profile_model: backward",
)


@dataclass(frozen=True, repr=False)
class ModelProfile(Shown):
    """Means for a step. `forward_ns` runs from the start of the pass's first GPU work to the end of
    its last, and `forward_gpu_ns` sums that work. The loss is part of the forward pass. The
    backward times are None if nothing needed a gradient."""

    steps: int
    forward_ns: int | None
    backward_ns: int | None
    forward_gpu_ns: int | None
    backward_gpu_ns: int | None
    forward_host_ns: int | None
    backward_host_ns: int | None
    peak_allocated_bytes: int | None
    peak_reserved_bytes: int | None
    profile: Profile

    def _grid(self) -> Grid:
        forward = self.forward_ns, self.forward_gpu_ns, self.forward_host_ns
        backward = self.backward_ns, self.backward_gpu_ns, self.backward_host_ns
        return [
            ["on the GPU", "its work", "on the host", f"mean of {self.steps} steps"],
            [*map(duration, forward), "forward"],
            [*map(duration, backward), "backward"],
            *([peak, "", "", name] for peak, name in self.profile.memory._rows()),
        ]


class _strict_profile(profile):
    def _complain(self, message: str) -> None:
        raise Error(message)


def _tensors(torch: Any, value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in _tensors(torch, item)]
    return [value] if torch.is_tensor(value) else []


def _own_loss(torch: Any, output: Any) -> Any:
    given = output.get("loss") if isinstance(output, Mapping) else getattr(output, "loss", None)
    tensors = _tensors(torch, output if given is None else given)
    if not tensors:
        raise Error(f"the model gave a {type(output).__name__}, with no tensor: pass loss=")
    sums = [each.sum() if each.dim() else each for each in tensors if each.requires_grad]
    return sum(sums[1:], sums[0]) if sums else None


def _takes_target(loss: Callable[..., Any]) -> bool:
    try:
        inspect.signature(getattr(loss, "forward", loss)).bind(None)
    except TypeError:
        return True
    except ValueError:  # a built-in that has no signature
        return False
    return False


def _forward(torch: Any, model: Any, batch: Any, loss: Any, takes_target: bool) -> Any:
    """Gives the loss, or None if it needs no gradient."""
    targets = []
    if takes_target:
        if not isinstance(batch, tuple | list) or len(batch) < 2:
            raise Error("this loss takes a target, so data() must give (inputs, ..., target)")
        *batch, target = batch
        batch, targets = batch[0] if len(batch) == 1 else batch, [target]
    if isinstance(batch, Mapping):
        output = model(**batch)
    else:
        output = model(*batch) if isinstance(batch, tuple | list) else model(batch)
    if loss is None:
        return _own_loss(torch, output)
    value = loss(output, *targets)
    if not torch.is_tensor(value) or value.numel() != 1:
        got = f"shape {list(value.shape)}" if torch.is_tensor(value) else type(value).__name__
        raise Error(f"the loss must be a tensor of one element, not {got}")
    return value if value.requires_grad else None


@contextlib.contextmanager
def _state_kept(torch: Any, modules: list[Any], parameters: list[Any]) -> Iterator[None]:
    """The copies of buffers lie on the host, where they add to no peak."""
    gradients = [parameter.grad for parameter in parameters]
    buffers = [
        (module, name, buffer, buffer.detach().to("cpu", copy=True))
        for module in modules
        for name, buffer in module.named_buffers(recurse=False)
        if not torch.nn.parameter.is_lazy(buffer)
    ]
    try:
        yield
    finally:
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        with torch.no_grad():
            for module, name, buffer, before in buffers:
                setattr(module, name, buffer)
                if buffer.shape == before.shape:
                    buffer.copy_(before)
                else:
                    buffer.data = before.to(buffer.device)


def _mean(result: Profile, name: str) -> Times:
    found = (node.per_call for node in result.scopes if node.name == name)
    return next(found, Times(None, None, None, None, None, None))


def profile_model(
    model: Callable[..., Any],
    data: Callable[[], Any],
    warmup: int = 3,
    steps: int = 10,
    loss: Callable[..., Any] | None = None,
) -> ModelProfile:
    """Runs forward and backward passes on batches from `data()`, with no optimizer.

    A tuple or list is the model's arguments, and a dict its keywords. The loss is `loss(output)`;
    or `loss(output, target)` if it takes two, with the batch's last item; or `output.loss`; or the
    sum of the output. Gradients and buffers are left as they were found."""
    check_count("warmup", warmup, 0)
    check_count("steps", steps, 1)
    if not callable(data):
        raise TypeError(f"data must be a function that makes a batch, not a {type(data).__name__}")
    try:
        torch = importlib.import_module("torch")
    except ImportError as error:
        raise Error(f"profile_model needs PyTorch: {error}") from None
    if not torch.cuda.is_available():
        raise Error("profile_model needs a GPU, and PyTorch finds none")
    holder: Any = model if isinstance(model, torch.nn.Module) else torch.nn.Module()
    modules, parameters = [*holder.modules()], [*holder.parameters()]
    takes_target = loss is not None and _takes_target(loss)

    def one_step() -> None:
        try:
            with _scopes.scope(_DATA):
                batch = data()
            with _scopes.scope(_FORWARD):
                value = _forward(torch, model, batch, loss, takes_target)
            if value is not None:
                with _scopes.scope(_BACKWARD):
                    value.backward()
        finally:
            for parameter in parameters:
                parameter.grad = None

    with _state_kept(torch, modules, parameters):
        for parameter in parameters:
            parameter.grad = None
        for left in range(warmup, -1, -1):
            # What was cached before must not count as reserved; the last pass fills the cache anew.
            if left == min(warmup, 1):
                torch.cuda.empty_cache()
            if left:
                one_step()
        torch.cuda.synchronize()
        # Marking steps would end a preloaded job's own search for them.
        with _strict_profile(step_on="api") as profiler:
            for _ in range(steps):
                one_step()
    result = profiler.result
    if result.memory.at_most:
        warn("profile_model's peaks are only upper bounds")
    forward, backward = _mean(result, _FORWARD), _mean(result, _BACKWARD)
    return ModelProfile(
        steps=steps,
        forward_ns=forward.span_ns,
        backward_ns=backward.span_ns,
        forward_gpu_ns=forward.gpu_ns,
        backward_gpu_ns=backward.gpu_ns,
        forward_host_ns=forward.host_ns,
        backward_host_ns=backward.host_ns,
        peak_allocated_bytes=result.memory.peak_allocated_bytes,
        peak_reserved_bytes=result.memory.peak_reserved_bytes,
        profile=result,
    )
