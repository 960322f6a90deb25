"""Prefill and decode: by marks, by rules and by evidence."""

import gzip
import json

import pytest

from tests.detector.streams import (
    ARGMAX,
    EDGE,
    GRAPH,
    LAUNCH,
    RANGE,
    SOURCES,
    STAGE,
    STAGES,
    SYNC,
    Job,
    native,
)
from tests.paths import REPO

REQUESTS = [(200, 12), (9, 30), (64, 4), (700, 12)]
SGLANG = REPO.parent / "shared/traces/rocm/sglang_decode/trace.json.gz"


def sample(job):
    job.launch(ARGMAX)
    job.read()


def serve(job, *, graph=False, pause_ms=0, requests=REQUESTS, edge=lambda: None):
    for prompt, tokens in requests:
        with job.step("prefill"):
            job.infer(tokens=prompt, variant=prompt)
            edge()
        for _ in range(tokens):
            with job.step("decode"):
                job.launch(native("positions"))
                job.event(GRAPH, 3) if graph else job.forward(tokens=1)
                sample(job)
                edge()
        job.pause(pause_ms)
    return job


@pytest.mark.parametrize("graph", [False, True], ids=["eager", "graph"])
@pytest.mark.parametrize("pause_ms", [0, 3000])
def test_evidence_tells_the_stages_and_idle_time_is_in_no_step(graph, pause_ms):
    job = Job()
    job.load()
    steps = serve(job, graph=graph, pause_ms=pause_ms).check("graph" if graph else "recurrence")
    assert max(step.end - step.start for step in steps) < 100 * job.call_ns


def test_warm_up_and_capture_count_for_nothing():
    job = Job(1_000_000)
    job.load()
    for size in range(40, 0, -1):
        for _ in range(2):
            job.forward(tokens=size)
            job.event(SYNC)
        job.capture()
    job.pause(2000)
    serve(job, graph=True).check("graph")


@pytest.mark.parametrize("graph", [False, True], ids=["eager", "graph"])
def test_prefills_may_follow_each_other(graph):
    requests = [(100, 10), (512, 0), (512, 0), (60, 10), (30, 0), (300, 10)]
    serve(Job(), graph=graph, requests=requests).check("graph" if graph else "recurrence")


def test_evidence_works_under_an_explicit_rule():
    job = Job()
    serve(job, edge=lambda: job.event(EDGE, SOURCES.index("sync"), len(job.truth)))
    job.check("sync", step_on="sync")


@pytest.mark.parametrize(
    ("labels", "idle"),
    [
        (
            {
                "step[EXTEND bs=1]": "prefill",
                "step[MIXED bs=9]": "prefill",
                "step[DECODE bs=8]": "decode",
                "step[TARGET_VERIFY bs=2]": "unknown",
            },
            "step[IDLE bs=0]",
        ),
        (
            {
                "execute_context_1(90)_generation_0(0)": "prefill",
                "execute_context_2(9)_generation_7(7)": "prefill",
                "execute_context_0(0)_generation_8(8)": "decode",
            },
            "execute_context_0(0)_generation_0(0)",
        ),
    ],
    ids=["sglang", "vllm"],
)
def test_servers_marks_give_steps_and_stages(labels, idle):
    job = Job()
    for label, stage in list(labels.items()) * 3:
        with job.step(stage), job.range(label):
            job.infer()
        with job.range(idle):
            job.launch("ncclAllGather")
    job.check("nvtx")


def test_plain_ranges_name_the_stages_of_steps_that_look_alike():
    job = Job()
    for stage in (["prefill"] + ["decode"] * 5) * 4:
        with job.step(stage), job.range(stage):
            job.infer()
    job.check("recurrence")


@pytest.mark.parametrize(
    "rules", ["prefill=kernel:long_*;decode=graph", "prefill=nvtx:fill*;decode=nvtx:next"]
)
def test_rules_decide_and_leave_the_rest_unknown(rules):
    job = Job()
    for number, stage in enumerate(["prefill", "decode", "decode", "unknown"] * 3):
        with job.step(stage), job.range({"prefill": "fill 1", "decode": "next"}.get(stage, "?")):
            if stage != "unknown":
                job.event(GRAPH, 1)
            job.launch("long_prompt" if stage == "prefill" else "other")
            job.event(EDGE, SOURCES.index("sync"), number)
    job.check("sync", step_on="sync", stage_on=rules)


def test_the_api_outranks_evidence():
    job = Job()
    for number, stage in enumerate(["decode", "decode", "prefill"] * 4):
        with job.step(stage):
            job.event(STAGE, amount=STAGES.index(stage))
            job.infer(tokens=500 if stage == "decode" else 1)
            job.event(EDGE, SOURCES.index("api"), number)
    job.check("api")


@pytest.mark.skipif(not SGLANG.exists(), reason=f"the recorded SGLang trace is not at {SGLANG}")
@pytest.mark.parametrize(
    ("rules", "stage"),
    [("auto", "decode"), ("decode=graph", "decode"), ("prefill=nvtx:step*DECODE*", "prefill")],
)
def test_a_real_sglang_decode_step(rules, stage):
    kinds = {"hipLaunchKernel": LAUNCH, "hipModuleLaunchKernel": LAUNCH, "hipGraphLaunch": GRAPH}
    rows = []
    for event in json.loads(gzip.decompress(SGLANG.read_bytes()))["traceEvents"]:
        kind = RANGE if event.get("cat") == "user_annotation" else kinds.get(event.get("name"))
        if kind is not None:
            name, span = event["args"].get("kernel", event["name"]), round(event["dur"] * 1000)
            rows.append((round(event["ts"] * 1000) + span, kind, span, name))
    job = Job()
    job.lines = [f"{kind} {end} {span} 1 1 {name}\n" for end, kind, span, name in sorted(rows)]
    steps = job.detect(stage_on=rules)
    assert [(step.source, step.stage, step.launches) for step in steps] == [("nvtx", stage, 7)]
