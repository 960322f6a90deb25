"""NCCL's calls: what is recorded of them, and their ties to kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.paths import BUILD, REPO
from tests.scenarios.collectives import CAPTURED, FAILED, GROUPED, read_ranks, run_ranks
from tests.scenarios.harness import JOBS, SHIM


def joined(job, size, program, **options):
    def whole(rank):
        return f"init nccl-join world {size} {rank} {program(rank)} sync"

    return run_ranks(job, size, whole, **options)


def test_each_collective_has_its_whole_size_its_place_and_its_kernel(job):
    program = (
        "all-reduce 100 all-gather 100 reduce-scatter 100 broadcast 100 2 bcast 101 1 reduce 100 0"
        " all-to-all 100 gather 100 1 scatter 100 2"
    )
    ranks = joined(job, 3, lambda rank: program)
    for place, rank in enumerate(ranks):
        assert rank.operations() == [
            ("all-reduce", 400, 1, 0),
            ("all-gather", 1200, 2, 0),
            ("reduce-scatter", 1200, 3, 0),
            ("broadcast", 400, 4, 3),
            ("broadcast", 404, 5, 2),
            ("reduce", 400, 6, 1),
            ("all-to-all", 1200, 7, 0),
            ("gather", 1200, 8, 2),
            ("scatter", 1200, 9, 3),
        ]
        assert rank.totals() == {1: (9, 0, 0, 7604)}
        kernels = [rank.kernel_of(row) for row in rank.collective]
        assert kernels == sorted(rank.kernel, key=lambda row: row.start_ns)
        assert "ncclDevKernel_AllReduce_Sum_f32" in kernels[0].name
        world = rank.communicators[1]
        assert (world.rank, world.size, world.parent, world.device) == (place, 3, 0, 0)
        assert world.identity == ranks[0].communicators[1].identity != 0


def test_a_collective_with_a_configuration_gets_it_and_takes_its_place(job):
    rank = joined(job, 2, lambda rank: "reduce-configured 100 1 all-reduce 1")[0]
    assert rank.operations() == [("reduce", 400, 1, 2), ("all-reduce", 4, 2, 0)]


def test_a_kernel_ends_only_when_the_last_rank_has_arrived(job):
    early, late = joined(job, 2, lambda rank: f"spin {rank * 50000} all-reduce 8 launch after 1")
    waiting, last = (rank.kernel_of(rank.collective[0]) for rank in (early, late))
    assert waiting.start_ns + waiting.duration_ns > last.start_ns
    (after,) = (row for row in early.kernel if row.name == "after")
    assert after.start_ns > last.start_ns


def test_a_group_shares_the_kernel_that_its_end_launches(job):
    def program(rank):
        after, before = (rank + 1) % 3, (rank - 1) % 3
        ring = f"group [ send 5 {after} group [ receive 5 {before} ] ]"
        return f"{ring} {ring} group [ send 1 {before} receive 1 {after} ] all-reduce 1"

    rank = joined(job, 3, program)[0]
    assert rank.operations() == [
        *[("send", 20, 1, 2), ("receive", 20, 1, 3), ("send", 20, 2, 2), ("receive", 20, 2, 3)],
        *[("send", 4, 1, 3), ("receive", 4, 1, 2), ("all-reduce", 4, 1, 0)],
    ]
    assert [row.flags for row in rank.collective] == [GROUPED] * 6 + [0]
    order = sorted(rank.kernel, key=lambda row: row.start_ns)
    assert [order.index(rank.kernel_of(row)) for row in rank.collective] == [0, 0, 1, 1, 2, 2, 3]


def test_two_communicators_in_a_group_are_tied_only_if_their_streams_tell_them_apart(job):
    same = "group [ nccl-use 0 all-reduce 1 nccl-use 1 all-gather 1 ]"
    apart = "group [ nccl-use 0 all-reduce 1 nccl-use 1 aside [ all-gather 1 ] ] sync-context"
    rank = joined(job, 2, lambda rank: f"nccl-split 0 0 {same} {apart}")[0]
    assert [row.correlation for row in rank.collective[:2]] == [0, 0]
    first, second = (rank.kernel_of(row).name for row in rank.collective[2:])
    assert "AllReduce" in first
    assert "AllGather" in second


def test_one_rank_is_tied_to_its_copy_or_to_nothing(job):
    (rank,) = joined(job, 1, lambda _: "all-reduce 64 all-reduce-in-place 64 group [ reduce 2 0 ]")
    copies = {row.correlation: row.bytes for row in rank.transfer}
    assert [copies.get(row.correlation) for row in rank.collective] == [256, None, 8]
    assert rank.collective[1].correlation == 0


def test_types_have_their_sizes_and_an_unknown_one_has_none(job):
    program = " ".join(f"nccl-type {number} all-reduce 1" for number in range(13))
    (rank,) = joined(job, 1, lambda _: program, SIM_NCCL_MORE_TYPES=1)
    assert [(row.type, row.bytes) for row in rank.collective] == [
        *[("int8", 1), ("uint8", 1), ("int32", 4), ("uint32", 4), ("int64", 8), ("uint64", 8)],
        *[("float16", 2), ("float32", 4), ("float64", 8), ("bfloat16", 2)],
        *[("float8_e4m3fn", 1), ("float8_e5m2", 1), (None, 0)],
    ]


def test_a_refused_call_takes_no_place_in_the_sequence(job):
    program = "all-reduce 1 nccl-refused [ broadcast 1 7 send 1 -1 ] all-reduce 1"
    (rank,) = joined(job, 1, lambda _: program)
    assert [(r.sequence, r.flags) for r in rank.collective] == [(1, 0), *[(0, FAILED)] * 2, (2, 0)]
    assert rank.totals() == {1: (2, 0, 0, 8)}


def test_a_captured_call_is_counted_apart_and_its_graph_still_runs(job):
    rank = joined(job, 2, lambda _: "capture [ all-reduce 1 ] replay 3 all-reduce 1")[0]
    assert [(row.sequence, row.flags) for row in rank.collective] == [(0, CAPTURED), (1, 0)]
    assert rank.collective[0].correlation == 0
    assert (rank.totals(), rank.traffic[-1].captured) == ({1: (1, 0, 0, 4)}, 1)
    assert len(rank.kernel) == 4


def test_calls_are_counted_while_watching_so_a_window_has_their_true_places(job):
    program = "repeat 100 [ all-reduce 2 ] sync start all-reduce 2 sync stop all-reduce 2"
    for rank in joined(job, 2, lambda _: program, capture="watch"):
        assert rank.operations() == [("all-reduce", 8, 101, 0)]
        assert rank.totals() == {1: (102, 0, 0, 816)}


def identities(ranks, number):
    return [rank.communicators[number].identity for rank in ranks]


def test_the_children_of_a_communicator_agree_on_who_they_are(job):
    def program(rank):
        halves = f"nccl-use 0 nccl-split {rank % 2} {-rank} all-reduce 1"
        return f"{halves} {halves}" + (" nccl-use 0 nccl-shrink 1" if rank != 1 else "")

    ranks = joined(job, 4, program)
    first, again = identities(ranks, 2), identities(ranks, 3)
    assert first[:2] == first[2:]
    assert again[:2] == again[2:]
    del ranks[1]
    shrunk = identities(ranks, 4)
    assert len({0, *first, *again, *shrunk, *identities(ranks, 1)}) == 7
    places = [[(c.rank, c.size, c.parent) for c in rank.communicators.values()] for rank in ranks]
    assert places[2] == [(3, 4, 0), (0, 2, 1), (0, 2, 1), (2, 3, 1)]


def test_a_communicator_that_does_not_block_is_known_by_its_first_use(job):
    def program(rank):
        joining = f"nccl-config tensor 0 nccl-join{'-scalable' * rank} world 2 {rank}"
        return f"init {joining} nccl-split 0 {-rank} all-gather 1 sync"

    ranks = run_ranks(job, 2, program)
    assert [rank.communicators[1].label for rank in ranks] == [b"tensor"] * 2
    assert [rank.communicators[2].rank for rank in ranks] == [1, 0]
    assert len({0, *identities(ranks, 1), *identities(ranks, 2)}) == 3
    assert ranks[0].totals() == {2: (1, 0, 0, 8)}


def test_one_process_may_hold_every_rank(job):
    calls = "group [ nccl-use 0 all-reduce 1 nccl-use 1 aside [ all-reduce 1 ] ] sync-context"
    job.run(f"init nccl-join-all 2 {calls} nccl-destroy", TMPDIR=job.folder)
    (rank,) = read_ranks(job.out)
    assert [(c.rank, c.size, c.device) for c in rank.communicators.values()] == [
        (0, 2, 0),
        (1, 2, 1),
    ]
    assert len({c.identity for c in rank.communicators.values()}) == 1
    assert len({rank.kernel_of(row).stream for row in rank.collective}) == 2


def test_an_unknown_version_is_left_alone(job):
    program = "init nccl-join world 1 0 all-reduce 1 nccl-split 0 0 all-reduce 1 sync"
    (warning,) = job.run(program, SIM_NCCL_VERSION=30100, TMPDIR=job.folder).warnings
    assert "30100" in warning
    (rank,) = read_ranks(job.out)
    assert (rank.communicator, rank.collective, len(rank.transfer)) == ([], [], 2)


def test_the_hooks_can_be_switched_off(job):
    (rank,) = joined(job, 1, lambda _: "all-reduce 1", record="-nccl")
    assert (rank.communicator, rank.collective, len(rank.transfer)) == ([], [], 1)


@pytest.mark.parametrize("scope", ["local", "global"])
def test_a_library_that_links_to_nccl_is_hooked(job, scope):
    user = JOBS / "nccl-user.so"
    preload = [SHIM, user] if scope == "global" else None
    job.run(f"init call {user} reduce_once", preload=preload, TMPDIR=job.folder)
    (rank,) = read_ranks(job.out)
    assert rank.operations() == [("reduce", 12, 1, 1)]
    assert [row.correlation for row in rank.transfer] == [rank.collective[0].correlation]


def test_lookups_find_no_nccl_where_there_is_none_and_tell_two_copies_apart(job):
    copy = shutil.copy(BUILD / "sim/libnccl.so.2", job.folder / "other.so")
    program = f"""if True:
        from ctypes import CDLL
        assert not hasattr(CDLL(None), "ncclAllReduce")
        one, other = CDLL("libnccl.so.2"), CDLL("{copy}")
        assert one.ncclGroupStart() == 0
        assert (other.ncclGroupEnd(), one.ncclGroupEnd()) == (5, 0)
    """
    job.run_command([sys.executable, "-c", program])


def test_the_simulated_interface_is_nvidias(tmp_path):
    headers = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include")
    if not (headers / "nccl.h").exists():
        pytest.skip(f"there is no nccl.h in {headers}")
    types = "Int8 Uint8 Int32 Uint32 Int64 Uint64 Float16 Float32 Float64 Bfloat16 Float8e4m3"
    facts = [f"nccl{name} == {n}" for n, name in enumerate([*types.split(), "Float8e5m2"])]
    facts += ["sizeof(ncclUniqueId) == 128", "offsetof(ncclConfig_t, commName) == 48"]
    facts += ["ncclInProgress == 7", "NCCL_SPLIT_NOCOLOR == -1"]
    lines = ["#include <nccl.h>", '#include "tests/sim/nccl/nccl.h"']
    lines += [f'_Static_assert({fact}, "");' for fact in facts]
    (tmp_path / "check.c").write_text("\n".join(lines))
    command = ["cc", "-fsyntax-only", "-I", REPO, "-isystem", headers, tmp_path / "check.c"]
    subprocess.run(command, check=True, timeout=60)
