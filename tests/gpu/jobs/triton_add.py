"""A Triton kernel, in its own module so that only its workload imports Triton."""

import triton
import triton.language as tl


@triton.jit
def add_one(values, BLOCK: tl.constexpr):
    places = values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(places, tl.load(places) + 1)
