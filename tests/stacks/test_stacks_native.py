"""Native frames: how they are walked, stored and given their lines."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.paths import BUILD
from tests.scenarios.harness import SHIM, Scenario, eventually
from tests.scenarios.test_scenario_sanitizers import sanitized
from tests.stacks import harness
from tests.stacks.harness import CUT, DEPTH_LIMIT, NATIVE, PROGRAMS, calls_of, listing, without

JOB = PROGRAMS / "job"
FIRST, SECOND = PROGRAMS / "first.so", PROGRAMS / "second.so"
SOURCE = Path(__file__).with_name("job.cc")
GROW = "solver::grow(unsigned long)"
STACKS = {"record": "+stacks", "capture": "all"}


def line_of(mark):
    lines = SOURCE.read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// line: {mark}"))


def start(job, *words, unwinder="libunwind", **options):
    """Lets the job go on once that unwinder is the one in use."""
    if unwinder == "libgcc":
        options["LD_LIBRARY_PATH"] = without(job.folder, "libunwind-x86_64.so.8")
    messages = job.folder / "messages.log"
    with messages.open("wb") as file:
        running = job.start_command(words, stderr=file, log="debug", **STACKS, **options)
    running.messages = messages
    running.hold(
        "ready", lambda: "are unwound with" in messages.read_text(), "there is an unwinder"
    )
    assert f"stacks are unwound with {unwinder}" in messages.read_text()
    return running


def by_size(job, **options):
    return {call.amount: call for call in calls_of(job.out, **options)}


@pytest.fixture(scope="module", params=["libunwind", "libgcc"])
def shapes(request, tmp_path_factory):
    job = Scenario(tmp_path_factory.mktemp("shapes"))
    start(job, JOB, "shapes", unwinder=request.param).finish()
    job.whole_report()
    return by_size(job)


def test_a_stack_has_lines_and_inlined_callers_and_none_of_the_shims_frames(shapes):
    call = shapes[1]
    assert call.functions("job") == ["_start", "main", "shapes", GROW, "inlined", "probe"]
    lines = [(frame.file, frame.line) for frame in call.frames[-3:]]
    assert lines == [(str(SOURCE), line_of(mark)) for mark in ["grow", "inlined", "probe"]]
    assert call.site.words == f"job.cc:{line_of('probe')} in probe"
    assert call.functions("libgpushim.so") == []
    assert {frame.language for frame in call.frames} == {NATIVE}


def test_a_stack_is_not_taken_for_an_earlier_one_that_ends_as_deep(job):
    start(job, JOB, "lookalikes").finish()
    calls = calls_of(job.out)
    long_way, short_way = ("further", "with_alloca", "probe"), ("with_alloca", "probe")
    ways = [tuple(call.functions("job")[3:]) for call in calls if call.amount >= 2000]
    assert ways == [long_way, long_way, long_way, short_way] * 25
    paths = [call.stack for call in calls if call.amount == 1]
    assert len(set(paths)) == 1024
    assert paths == paths[:1024] * 3


def test_frames_of_changing_size_and_alignment_give_one_stack(shapes):
    calls = [call for size, call in shapes.items() if size >= 1000]
    assert len(calls) == 7
    assert len({call.stack for call in calls}) == 1
    assert calls[0].functions("job")[1:] == ["main", "shapes", "with_alloca", "realigned", "probe"]


def test_a_stack_is_cut_only_beyond_the_depth_limit(shapes):
    assert shapes[2].functions("job") == ["_start", "main", "shapes", *["recurse"] * 200, "probe"]
    assert shapes[3].frames[0].words == "(frames left out)"
    assert [f.function for f in shapes[3].frames[1:]] == ["recurse"] * (DEPTH_LIMIT - 1) + ["probe"]


def test_a_stack_that_cannot_be_followed_is_marked(shapes):
    assert [frame.function for frame in shapes[4].frames] == [None, "undescribed", "probe"]
    assert shapes[4].frames[0].language == CUT
    assert [frame.language for frame in shapes[7].frames] == [CUT]


@pytest.mark.parametrize("number", [5, 6], ids=["1 MB", "64 KB"])
def test_a_thread_has_its_whole_stack(shapes, number):
    assert shapes[number].functions("job") == ["on_thread", GROW, "inlined", "probe"]
    assert {frame.language for frame in shapes[number].frames} == {NATIVE}


@pytest.mark.parametrize("unwinder", ["libunwind", "libgcc"])
def test_no_unwinder_runs_on_a_thread_with_too_little_stack(job, unwinder):
    start(job, JOB, "small", unwinder=unwinder).finish()
    calls = by_size(job)
    assert [frame.language for frame in calls[16 << 10].frames] == [CUT]
    assert calls[32 << 10].functions("job") == ["on_thread", GROW, "inlined", "probe"]


@pytest.mark.parametrize("record", ["+stacks", None])
def test_every_kind_of_call_has_a_stack_only_when_asked(job, record):
    job.run("init launch scale 1 copy 64 memset 64 sync alloc 0 plain 4096 free 0", record=record)
    calls = [
        call for call in listing(job.out)[0] if harness.LAUNCH <= call.category <= harness.FREE
    ]
    assert len({call.category for call in calls}) == 6
    assert {"main" in call.functions("script") for call in calls} == {bool(record)}


def test_a_request_can_ask_for_stacks(job):
    running = job.start_command([JOB, "shapes"], capture="watch")
    running.expect("ready")
    job.wait_for_trace()
    done = job.ask("start", "--record", "+stacks")
    assert done.returncode == 0, done.stderr
    eventually(lambda: job.report()["windows"], "the window is open")
    running.finish()
    assert by_size(job)[1].functions("job")[-3:] == [GROW, "inlined", "probe"]


def test_the_unwinder_changes_no_exception_binding_or_descriptor(job):
    bare = job.run_command([JOB, "exceptions"], preload=[]).stdout
    assert bare.count("caught") == 3
    assert start(job, JOB, "exceptions").finish().stdout == bare
    assert by_size(job)[8].functions("job")[-3:] == ["with_alloca", "thrower", "probe"]


def test_children_forked_during_captures_can_use_the_loader(job):
    job.run_command([JOB, "forks", FIRST], **STACKS)
    assert len(job.files()) == 1
    assert by_size(job)[2].functions("job").count("recurse") == 200


@pytest.mark.parametrize("change", ["deleted", "rebuilt", "no libdw"])
def test_a_trace_keeps_its_names_without_the_program_or_libdw(job, change):
    program = Path(shutil.copy(JOB, job.folder))
    job.run_command([program, "shapes"], **STACKS)
    options = {}
    if change == "deleted":
        program.unlink()
    elif change == "rebuilt":
        notes = subprocess.check_output(["readelf", "-n", program], text=True)
        build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
        program.write_bytes(program.read_bytes().replace(build_id, build_id[::-1]))
    else:
        options["LD_LIBRARY_PATH"] = without(job.folder, "libdw.so.1")
    call = by_size(job, **options)[1]
    assert call.functions("job") == ["_start", "main", "shapes", GROW, "probe"]
    assert call.site.words == "probe (job)"
    said = {"deleted": "", "rebuilt": "not the build that was traced", "no libdw": "without libdw"}
    messages = listing(job.out, **options)[1].splitlines()
    assert [said[change] in line for line in messages] == [True] * bool(said[change])


def test_a_stripped_program_gets_addresses_and_no_wrong_names(job):
    subprocess.run(["strip", "-o", job.folder / "job", JOB], check=True)
    job.run_command([job.folder / "job", "shapes"], **STACKS)
    call = by_size(job)[1]
    assert call.functions("job") == [None] * 5
    assert call.site.words == f"job+{call.site.address:#x}"
    subprocess.run(["objcopy", "--only-keep-debug", JOB, job.folder / "job.debug"], check=True)
    assert by_size(job)[1].site.words == f"job.cc:{line_of('probe')} in probe"


def test_a_library_loaded_where_another_was_has_its_own_frames(job):
    twin = Path(shutil.copy(FIRST, job.folder / "twin.so"))
    plugins = [FIRST, SECOND, FIRST, twin, SECOND]
    outcome = start(job, JOB, "plugins", *plugins).finish()
    addresses = outcome.stdout.split()[1:]
    if len(set(addresses)) == len(addresses):
        pytest.skip("the loader used no address twice")
    for size, call in by_size(job).items():
        plugin = plugins[size - 1]
        function = "in_second" if plugin == SECOND else "in_first"
        assert call.functions(plugin.name) == ["enter", function]
        assert call.functions("job")[:2] == ["_start", "main"]


def test_a_library_replaced_on_disk_lends_no_names(job):
    plugin = Path(shutil.copy(FIRST, job.folder / "plugin.so"))
    running = start(job, JOB, "plugins", plugin)
    while b"0x" not in running.heard:
        running.heard += running.hear()
    plugin.unlink()
    shutil.copy(SECOND, plugin)
    running.finish()
    assert by_size(job)[1].functions("plugin.so") == [None, None]


def test_symbols_on_a_disk_that_hangs_cost_no_record(job):
    program = "init repeat 5 [ launch scale 100 sync usleep 20000 ]"
    outcome = job.run(program, preload=[SHIM, PROGRAMS / "stuck.so"], log="debug", **STACKS)
    job.whole_report()
    calls = calls_of(job.out, harness.LAUNCH)
    assert [call.site.function for call in calls] == ["launch_some"] * 500
    assert "slow to read" in outcome.stderr


def test_each_segment_defines_the_frames_that_it_uses(job):
    job.run(
        "init repeat 40 [ launch scale 200 sync usleep 5000 ]",
        **STACKS,
        max_size="64k",
        flush="10ms",
    )
    assert not [path for path in job.files() if not re.search(r"\.\d+\.gpushim$", path.name)]
    calls = calls_of(job.out, harness.LAUNCH)
    assert {call.site.function for call in calls} == {"launch_some"}
    assert {call.frames[0].function for call in calls} == {"_start"}


def test_stacks_beyond_the_table_are_counted_and_their_calls_kept(job):
    job.run_command([JOB, "variety", "6000"], **STACKS, buffer="64M")
    lost = job.report()["lost_by_cause"]["frames"]
    assert 0 < lost < 2000
    assert job.report()["lost"] == 0


@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_captures_on_many_threads_are_clean_under_sanitizers(job, sanitizer):
    program = "init repeat 2 [ threads 4 [ repeat 10 [ launch scale 5 sync usleep 2000 ] ] ]"
    job.run(program, preload=sanitized(job, sanitizer), flush="5ms", **STACKS)
    calls = calls_of(job.out, harness.LAUNCH, build=BUILD / "asan")
    assert [call.site.function for call in calls] == ["launch_some"] * 400


@pytest.mark.parametrize(
    ("absent", "unwinder", "lines"),
    [
        ("libother.so", "with libunwind", "libdw gives"),
        ("libunwind-x86_64.so.8", "with libgcc", "libdw gives"),
        ("libdw.so.1", "with libunwind", "only function names"),
    ],
)
def test_doctor_says_what_stacks_can_use(job, absent, unwinder, lines):
    path = without(job.folder, absent)
    said = job.run_command(
        [BUILD / "gpushim", "doctor", "--json"], None, preload=[], LD_LIBRARY_PATH=path
    )
    assert unwinder in said.stdout
    assert lines in said.stdout
