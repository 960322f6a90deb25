"""Tells whether the process runs under one of NVIDIA's tools, by the variables that they set."""

import os

# These replay or instrument kernels, so that even events give wrong times.
_SLOWING = {
    "NV_COMPUTE_PROFILER_PERFWORKS_DIR": "Nsight Compute",
    "NV_SANITIZER_INJECTION_PORT_BASE": "compute-sanitizer",
    "NV_SANITIZER_INJECTION_PORT_RANGE_BEGIN": "compute-sanitizer",
}
# These also leave us no records of kernels.
_HOLDING_CUPTI = _SLOWING | {
    "NSYS_PROFILING_SESSION_ID": "Nsight Systems",
    "CUDA_INJECTION64_PATH": "the tool in CUDA_INJECTION64_PATH",
}


def _why(tools: dict[str, str]) -> str | None:
    found = (tool for variable, tool in tools.items() if os.environ.get(variable))
    return next((f"the process runs under {tool}" for tool in found), None)


def why_no_events() -> str | None:
    return _why(_SLOWING)


def why_no_records() -> str | None:
    return _why(_HOLDING_CUPTI)
