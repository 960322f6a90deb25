"""A rank that no launcher gives, and the place in each kind of parallelism."""

import pytest

from tests.scenarios.collectives import Rank, run_ranks
from tests.scenarios.harness import eventually


def learned(ranks, *keys):
    return [tuple(rank.facts.get(key) for key in ("rank", "rank_source", *keys)) for rank in ranks]


def test_the_largest_communicator_gives_the_rank_and_the_files_name(job):
    def program(rank):
        pair = f"nccl-join pair-{rank // 2} 2 {rank % 2}"
        return f"init {pair} sleep 20 nccl-join world 4 {rank} nccl-split 0 {-rank} {pair}"

    ranks = run_ranks(job, 4, program, launcher=False, capture="watch")
    assert learned(ranks, "world_size") == [(str(n), "communicator", "4") for n in range(4)]
    assert [rank.communicators[2].rank for rank in ranks] == [0, 1, 2, 3]
    assert all(f"-rank{n}-" in rank.path.name for n, rank in enumerate(ranks))
    assert [row["rank"] for row in job.ranks()] == [0, 1, 2, 3]


def test_two_places_in_communicators_of_one_size_give_no_rank(job):
    def program(rank):
        return f"init nccl-join row 2 {rank} sleep 20 nccl-join column 2 {1 - rank}"

    ranks = run_ranks(job, 2, program, launcher=False, capture="watch")
    assert learned(ranks) == [("0", "none")] * 2
    assert [rank.facts.get("world_size", "") for rank in ranks] == ["", ""]
    assert all("-rank0-" in rank.path.name for rank in ranks)


def test_a_launcher_is_believed_unless_it_counts_too_few(job):
    ranks = run_ranks(job, 2, lambda rank: f"init nccl-join world 2 {1 - rank}", capture="watch")
    assert learned(ranks) == [("0", "RANK"), ("1", "RANK")]
    job.out = job.folder / "inherited"
    slurm = {"SLURM_PROCID": 0, "SLURM_NTASKS": 1, "capture": "watch", "launcher": False}
    ranks = run_ranks(job, 2, lambda rank: f"init nccl-join world 2 {rank}", **slurm)
    assert learned(ranks) == [("0", "communicator"), ("1", "communicator")]


@pytest.mark.parametrize("windows", [{"capture": "all"}, {"capture": None, "steps": "2-3"}])
def test_gpushim_ranks_is_applied_again(job, windows):
    options = {"ranks": 1, "step_on": "api", "TMPDIR": job.folder, "run_id": "run"} | windows
    work = "wait recording repeat 6 [ launch scale 1 sync step ]"
    running = [job.follow(f"init nccl-join world 2 {n} {work}", **options) for n in range(2)]
    running[1].hold_for_cupti("recording")
    running[0].expect("recording")
    running[0].resume()
    for each in running:
        each.finish()
    counts = [(row["kernels"] or {}).get("count") or 0 for row in job.ranks()]
    assert counts == [0, 2 if "steps" in windows else 6]


def test_a_rank_that_is_not_chosen_after_all_stops_tracing(job):
    options = {"ranks": 0, "capture": "all", "TMPDIR": job.folder, "run_id": "run"}
    work = "wait known launch scale 3 sync"
    running = [job.start(f"init nccl-join world 2 {n} {work}", **options) for n in range(2)]
    for each in running:
        each.hold("known", lambda: list(job.out.glob("*-rank1-*")), "the file is renamed")
        each.finish()
    assert [row["kernels"]["count"] for row in job.ranks()] == [3, 0]


def test_every_segment_is_renamed(job):
    program = "init until-file go [ launch scale 100 sync ] title VLLM::W_TP3 wait renamed"
    running = job.start(program, capture="all", max_size="256k", flush="10ms", SIM_KERNEL_NS=0)
    eventually(lambda: len(job.files()) > 1, "there are several segments")
    (job.folder / "go").touch()
    running.hold("renamed", lambda: list(job.out.glob("*-rank3-*")), "the files are renamed")
    assert "-rank3-" in running.finish().stderr
    assert all("-rank3-" in path.name for path in job.files())
    assert job.report()["rank"] == 3


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("sglang::s_DP1_TP3_EP2", ("3", "title", "3", "1", None, "2")),
        ("sglang::s_MOE_DP1_TP2", ("2", "title", "2", None, None, None)),
        ("VLLM::Worker_PP2", ("2", "title", None, None, "2", None)),
        ("VLLM::EngineCore_DP1", ("1", "title", None, "1", None, None)),
        ("VLLM::Worker_PP1_TP1", ("0", "none", "1", None, "1", None)),
        ("VLLM::W_TP9999999999", ("0", "none", None, None, None, None)),
        ("train_TP1", ("0", "none", None, None, None, None)),
    ],
)
def test_a_servers_title_gives_the_place(job, title, expected):
    job.run(f"init title {title}", capture="watch")
    assert learned(map(Rank, job.files()), "tp", "dp", "pp", "ep") == [expected]


def exported(job):
    done = job.ask("export", "-f", "chrome", "-o", f"{job.folder}/files/")
    assert done.returncode == 0, done.stderr
    return sorted(p.name.removesuffix(".trace.json.gz") for p in (job.folder / "files").iterdir())


def test_a_title_and_the_tensor_group_give_the_rank_in_a_pipeline(job):
    def program(rank):
        stage, part = divmod(rank, 2)
        groups = f"nccl-join tp-{stage} 2 {part} nccl-join pp-{part} 2 {stage}"
        return f"init title VLLM::Worker_PP{stage}_TP{part} {groups}"

    ranks = run_ranks(job, 4, program, launcher=False, capture="watch")
    assert learned(ranks, "pp", "tp") == [
        (str(n), "title", str(n // 2), str(n % 2)) for n in range(4)
    ]
    assert exported(job) == [f"run-TP-{part}-PP-{stage}" for part in (0, 1) for stage in (0, 1)]


def test_ranks_picks_by_the_rank_that_replaced_a_launchers(job):
    def program(rank):
        return f"init launch a 1 sync sleep 50 nccl-join world 3 {rank}"

    run_ranks(job, 3, program, launcher=False, flush="10ms", RANK=0, WORLD_SIZE=1)
    for rank in range(3):
        assert [row["rank"] for row in job.json("ranks", "--ranks", str(rank))["ranks"]] == [rank]


@pytest.mark.parametrize(("stages", "peers"), [(True, 1), (False, 3)])
def test_the_stage_in_a_title_decides_who_is_compared(job, stages, peers):
    """The ranks are alike in all else, and rank 3 is late."""

    def program(rank):
        title = f"title VLLM::Worker_PP{rank // 2}_TP{rank % 2}" if stages else ""
        step = f"sleep {25 if rank == 3 else 5} launch a 2 all-reduce 1024 sync step"
        return f"init {title} nccl-join world 4 {rank} repeat 34 [ {step} ]"

    run_ranks(job, 4, program)
    found = job.json("ranks")["stragglers"]
    assert [(row["rank"], row["peers"]) for row in found] == [(3, peers)]


def test_gpushim_parallel_names_exports_and_none_replaces_another(job):
    for rank, place in enumerate(["EP = 4, tp=1,dp=0,pp=2", "dp=7", "tp=1,dp=7"]):
        export = None if rank else "chrome"
        job.run("init", RANK=rank, run_id="run", parallel=place, capture="watch", export=export)
    assert exported(job) == ["run-TP-1-DP-0-PP-2-EP-4", "run-TP-1-DP-7", "run-TP-1-DP-7_2"]
    eventually((job.out / "run-TP-1-DP-0-PP-2-EP-4.trace.json.gz").exists, "it is exported")


@pytest.mark.parametrize(
    ("value", "cause"),
    [("xp=1", "must start with"), ("tp=1,tp=2", "twice"), ("tp=1;dp=2", "commas")],
)
def test_a_bad_place_is_named(job, value, cause):
    (warning,) = job.run("init", parallel=value).warnings
    assert "GPUSHIM_PARALLEL" in warning
    assert cause in warning
