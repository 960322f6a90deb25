"""Kernel classes, on names from real traces. The expected classes are model-labelled."""

import gzip
import json
from collections import Counter

import pytest

from tests.command.cli import ask
from tests.command.scoped import opened
from tests.paths import REPO

TENSOR, PLAIN = "matrix, tensor cores", "matrix, no tensor cores"
RECORDED = sorted((REPO / "tests/detector/recorded").glob("*/job.gpushim"))
PUBLIC = REPO.parent / "shared/traces"

# A part of a name, and the class of every name that has it.
IN_RECORDED = {
    "_ffma_aligna4_alignc4_execute_kernel": PLAIN,
    "simt_sgemm": PLAIN,
    "tensorop_s1688": TENSOR,
    "splitKreduce": "matrix",
    "fmha_cutlassB": "attention",
    "vectorized_layer_norm": "normalization",
    "softmax_warp": "softmax",
    "CUDAFunctor_add": "elementwise",
    "sum_functor": "reduction",
    "CatArrayBatchedCopy": "copy",
    "FusedAdam": "optimizer",
    "fused_dropout": "random",
    "laplacian": "other",
}
IN_PUBLIC = {
    "ncclKernel": "communication",
    "volta_sgemm": PLAIN,
    "scudnn": PLAIN,
    "tensorop_s1688": TENSOR,
    "Cijk_Alik_Bljk_BBS": TENSOR,
    "computeOffsetsKernel": "matrix",
    "paged_attention": "attention",
    "bn_bw_1C11": "normalization",
    "_compute_FP8_quantize": "elementwise",
    "bounds_check_indices": "indexing",
    "split_embedding_backward": "indexing",
    "nchwToNhwc": "copy",
    "DeviceRadixSort": "sort",
    "fft2d": "fft",
}


def classed(path):
    return ask("kernels", path, "--by", "name,class")["kernels"]


def classes_by_part(found, parts):
    return {part: {row["class"] for row in found if part in row["name"]} for part in parts}


def test_the_recorded_jobs():
    found = [row for path in RECORDED for row in classed(path)]
    assert classes_by_part(found, IN_RECORDED) == {k: {v} for k, v in IN_RECORDED.items()}
    assert not [row["name"] for row in found if row["class"] == "other" and "at::" in row["name"]]


def test_the_public_traces(tmp_path):
    files = [*PUBLIC.glob("kineto/*/*.json.gz"), *PUBLIC.glob("rocm/*/*.json.gz")]
    if not files:
        pytest.skip(f"the public traces are not in {PUBLIC}")
    events = (
        e for file in files for e in json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
    )
    trace = opened(tmp_path)
    for name in {event["name"] for event in events if event.get("cat") in ("kernel", "Kernel")}:
        trace.kernel(10, 5, name)
    found = classed(trace.end().write().path)
    assert classes_by_part(found, IN_PUBLIC) == {k: {v} for k, v in IN_PUBLIC.items()}
    assert Counter(row["class"] for row in found)["other"] < len(found) / 50
