"""Other profilers record as much beside the shim as without it, and our windows still work."""

import pytest

from scripts.bench.machine import find_nsys
from tests.gpu.harness import module
from tests.gpu.jobs.sharing import STEPS
from tests.paths import BUILD

pytestmark = [pytest.mark.gpu, pytest.mark.framework, pytest.mark.timeout(180)]

OUR_WINDOWS = {"steps": "60-64,130-134", "step_on": "api"}
# Where their first session starts, by our first window. Their second comes after our second.
PLACES, SECOND_SESSION = {"before": 10, "during": 62, "after": 66}, 170


def sharing(*arguments):
    return module("tests.gpu.jobs.sharing", *arguments)


def our_windows(job):
    """The report, and each window's kernels. A window that yields may draw a warning."""
    (report,) = job.answer("report")["ranks"]
    windows = sorted(report["windows"], key=lambda window: window["start_ns"])
    return report, windows, [job.selected_counts("--window", w["number"]) for w in windows]


def is_marked(session, gaps):
    covering = [gap for gap in gaps if gap["start_ns"] <= session["start_ns"]]
    return any(gap["end_ns"] is None or gap["end_ns"] >= session["end_ns"] for gap in covering)


def on_time(report, windows):
    """CUPTI's clock changes hands too. Every step waits for its kernels, which are thus in it."""
    traced_ns = sum(window["end_ns"] - window["start_ns"] for window in windows)
    kernels = report["kernels"]
    return report["gpu"]["span_ns"] <= traced_ns and kernels["before_launch"] < kernels["count"] / 2


def totals(counts):
    return [sum(count.values()) for count in counts]


def broken_promises(job, place, reference, undisturbed, note):
    result, (report, windows, ours) = job.read("result.json"), our_windows(job)
    theirs, usual = ([s["kernels"] for s in r["sessions"]] for r in (result, reference))
    note(
        f"theirs {totals(theirs)} kernels of {totals(usual)}, ours {totals(ours)} of "
        f"{totals(undisturbed)}; {len(report['gaps'])} gaps"
    )
    promises = {
        "same results": result["steps"] == reference["steps"],
        "a whole trace": report["complete"] and report["lost"] == 0,
        "our times are sound": report["kernels"]["untimed"] == 0 and on_time(report, windows),
        "their first session is whole": theirs[0] == usual[0],
        "their second session is whole": theirs[1] == usual[1],
        "gaps are marked": all(is_marked(s, report["gaps"]) for s in result["sessions"]),
        "only a cut window yields": [w["yielded"] for w in windows] == [place == "during", False],
        "our first window is whole": place == "during" or ours[:1] == undisturbed[:1],
        "our later window is whole": ours[1:] == undisturbed[1:],
    }
    if place == "during":
        kept = 0 < sum(totals(ours[:1])) < totals(undisturbed)[0]
        promises["the cut window keeps its first steps"] = kept
    return [promise for promise, kept in promises.items() if not kept]


@pytest.mark.parametrize(
    ("workload", "tool"),
    [("training", "torch.profiler"), ("torch-graph", "torch.profiler"), ("jax", "jax.profiler")],
    ids=["torch", "torch-graph", "jax"],
)
def test_frameworks_profiler_and_our_windows_both_work(jobs, figure, workload, tool):
    bare = jobs.bare(sharing(workload, PLACES["before"], SECOND_SESSION))
    alone = jobs.shimmed(sharing(workload), "alone", **OUR_WINDOWS)
    both = {
        place: jobs.shimmed(sharing(workload, first, SECOND_SESSION), place, **OUR_WINDOWS)
        for place, first in PLACES.items()
    }
    reference, (_, _, undisturbed) = bare.read("result.json"), our_windows(alone)
    assert all(session["kernels"] for session in reference["sessions"]), "theirs saw nothing alone"
    assert len(undisturbed) == 2 and all(undisturbed), "ours saw nothing alone"
    broken = {}
    for place, job in both.items():

        def note(text, place=place):
            figure(f"sharing: {tool} on {workload}, {place} our window: {text}")

        try:
            broken[place] = broken_promises(job, place, reference, undisturbed, note)
        except pytest.fail.Exception as error:
            broken[place] = [str(error)[:500]]
    if any(broken.values()):
        pytest.fail(f"not so: {broken}", pytrace=False)


class UnderNsight:
    """The copy of nsys inside Nsight Compute writes only a raw stream, which no tool here reads.
    So its size, and what nsys prints, stand for what was recorded."""

    def __init__(self, jobs, name, command, *options):
        nsys = find_nsys() or pytest.skip("nsys is neither on PATH nor inside Nsight Compute")
        usual = ["--trace=cuda", "--sample=none", "--cpuctxsw=none", "--output=nsys"]
        self.job = jobs.bare([nsys, "profile", *usual, *options, *command], name)
        self.job.judges_status = False

    def steps(self):
        return self.job.read("result.json")["steps"]

    def size_bytes(self):
        self.job.wait()
        return sum(path.stat().st_size for path in self.job.folder.glob("nsys.*"))

    def ranges(self):
        self.job.wait()
        text = (self.job.folder / "stdout.log").read_text(errors="replace") + self.job.errors()
        return [text.count(f"Capture range {word}") for word in ("started", "ended")]


def run_shimmed(*flags):
    """`gpushim run` adds to LD_PRELOAD, where nsys has put libraries of its own."""
    words = ["--step-on", "api", "--steps", "60-64", *flags]
    return [BUILD / "gpushim", "run", *words, "--", *sharing("training")]


def test_nsight_records_as_much_as_without_us(jobs, figure):
    short = UnderNsight(jobs, "short", sharing("training", "--steps", 2))
    bare = UnderNsight(jobs, "bare", sharing("training"))
    both = UnderNsight(jobs, "both", run_shimmed())
    base, usual, size = (run.size_bytes() for run in (short, bare, both))
    figure(f"sharing: nsys wrote {size} bytes; without us {usual}, and {base} for 2 steps")
    assert usual > 1.5 * base > 0, "the size does not show what nsys recorded"
    assert size - base > 0.9 * (usual - base)
    assert both.steps() == bare.steps()
    assert both.job.process.returncode == bare.job.process.returncode
    (report,), (steps,) = (both.job.answer(command)["ranks"] for command in ("report", "steps"))
    assert report["complete"] and len(steps["steps"]) == STEPS
    assert not report["kernels"]["count"] and report["gaps"]


def test_our_window_drives_nsights_capture_range(jobs, figure):
    options = ["--capture-range=cudaProfilerApi", "--capture-range-end=stop"]
    driven = UnderNsight(jobs, "driven", run_shimmed("--drive", "1"), *options)
    undriven = UnderNsight(jobs, "undriven", run_shimmed(), *options)
    figure(
        f"sharing: nsys's capture ranges started and ended: {driven.ranges()} when driven, in "
        f"{driven.size_bytes()} bytes; else {undriven.ranges()}, in {undriven.size_bytes()}"
    )
    assert (driven.ranges(), undriven.ranges()) == ([1, 1], [0, 0])
    assert driven.size_bytes() > undriven.size_bytes()
    assert driven.steps() == undriven.steps()
    (report,) = driven.job.answer("report")["ranks"]
    assert report["complete"] and [window["steps_got"] for window in report["windows"]] == [5]
