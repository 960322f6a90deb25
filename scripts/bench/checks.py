"""A variant that did not do its work would look fast: each must have recorded what it should."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from scripts.bench.results import BenchError
from scripts.bench.stack import Stack
from scripts.bench.variants import AFTER, WATCHING, WHOLE_GRAPHS, WITH_NCCL
from scripts.bench.worker import Stint

# Set-up may pass for a step, and a job may end before its last step is certain.
STEP_COUNT_SLACK = 2
DETAILS = {"+stacks": ["stack"], "+ops": ["operator", "module"], "+shapes": ["shape"]}


def fewest_kernels(stint: Stint) -> int:
    as_one = stint.job.graph and stint.variant == WHOLE_GRAPHS
    return (1 if as_one else stint.job.fewest_kernels) * sum(map(len, stint.turns_ns))


def fewest_launches(stint: Stint) -> int:
    return stint.steps_run * (1 if stint.job.graph else stint.job.fewest_kernels)


def check_steps(stack: Stack, stint: Stint) -> None:
    sources = Counter(
        step["source"]
        for step in stack.steps(stint.folder)["steps"]
        if stint.begin_ns < step["start_ns"] + step["duration_ns"] <= stint.end_ns
    )
    stint.steps_found = sources.total()
    stint.step_source = sources.most_common(1)[0][0] if sources else "none"
    if abs(stint.steps_found - stint.steps_run) > STEP_COUNT_SLACK:
        raise BenchError(f"{stint.steps_found} steps were found, but {stint.steps_run} ran")


def check_detail(stack: Stack, stint: Stint, during: list[str]) -> None:
    """The loss and the optimizer are in no module, but most kernels have each of the details."""
    asked = [key for word, keys in DETAILS.items() if word in stint.variant.record for key in keys]
    for key in (key for key in asked if key in stint.job.details):
        rows = stack.ask(stint.folder, ["kernels", "--by", key, *during])["kernels"]
        if 2 * sum(row["count"] for row in rows if row[key]) < (stint.kernels or 0):
            raise BenchError(f"most of its kernels have no {key}")


def check_nccl(stack: Stack, stint: Stint) -> None:
    communicators = stack.ask(stint.folder, ["hang"])["ranks"][0]["communicators"]
    counted = sum(each["collectives"] for each in communicators)
    if counted < stint.steps_run:
        raise BenchError(f"{counted} collectives were counted in {stint.steps_run} steps")
    if stack.ask(stint.folder, ["ranks"])["ranks"][0]["gpu"]["temperature_c"] is None:
        raise BenchError("NVML's sensors were not read")


def check_process(report: dict[str, Any], stints: Sequence[Stint]) -> None:
    launches, kernels = report["launches"]["total"] or 0, report["kernels"]
    if report["lost"] or launches < sum(map(fewest_launches, stints)):
        raise BenchError(f"{launches} launches, {kernels['count']} kernels, {report['lost']} lost")
    if not report["memory"]["peak_allocated_bytes"] < report["memory"]["peak_reserved_bytes"]:
        raise BenchError("PyTorch's own allocations were not recorded")
    if kernels["without_launch"]:
        raise BenchError(f"{kernels['without_launch']} kernels have no launch")


def check_windows(stint: Stint, windows: Sequence[dict[str, Any]]) -> None:
    """A window that CUPTI was too late for has no count."""
    own = [w for w in windows if stint.begin_ns < w["start_ns"] < stint.end_ns]
    counts = [w["kernels"] if w["end_ns"] else None for w in own]
    asked, fewest = 1 + len(stint.windows_ns), stint.job.fewest_kernels
    if len(counts) != asked or any((count or 0) < fewest for count in counts):
        raise BenchError(f"{asked} windows of {fewest} kernels or more were due, and had {counts}")


def check_trace(stack: Stack, stint: Stint, stints: Sequence[Stint]) -> None:
    whole = stack.report(stint.folder)
    check_process(whole, stints)
    start_us, end_us = (
        max(0, at - whole["start_ns"]) // 1000 for at in (stint.begin_ns, stint.end_ns)
    )
    during = ["--time", f"{start_us}us-{end_us}us"]
    (report,) = stack.ask(stint.folder, ["report", *during])["ranks"]
    kernels, launches = report["kernels"]["count"] or 0, report["launches"]["count"] or 0
    if stint.variant.loads == "all":
        stint.kernels = kernels
        right = launches >= fewest_launches(stint) and (stint.job.graph or kernels == launches)
    else:
        right = stint.variant == AFTER or not whole["kernels"]["count"]
    if not right:
        raise BenchError(f"{kernels} kernels and {launches} launches were traced")
    if stint.variant == AFTER:
        check_windows(stint, whole["windows"])
    check_detail(stack, stint, during)


def check_recording(
    stack: Stack, stint: Stint, stints: Sequence[Stint], *, counts_steps: bool = True
) -> None:
    """`stints` are all those of its process."""
    if stint.variant.loads in ("watch", "all"):
        check_trace(stack, stint, stints)
    if stint.kernels is not None and stint.kernels < fewest_kernels(stint):
        raise BenchError(f"it recorded {stint.kernels} kernels of at least {fewest_kernels(stint)}")
    if stint.variant in (WATCHING, WITH_NCCL) and counts_steps:
        check_steps(stack, stint)
    if stint.variant == WITH_NCCL:
        check_nccl(stack, stint)
