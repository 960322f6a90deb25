"""The simulation keeps the real stack's traps: without them, the scenarios would prove nothing."""

import signal
import subprocess

import pytest

from tests.paths import BUILD


def check(behaviour):
    environment = {"LD_LIBRARY_PATH": str(BUILD / "sim")}
    command = [BUILD / "sim" / "client", behaviour]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "behaviour",
    [
        "unfinished_work_waits_for_a_forced_flush",
        "full_buffers_come_unasked_and_out_of_order",
        "one_subscriber_whose_ids_restart",
        "entry_points_follow_version_and_flags",
        "each_kind_of_handle_has_its_own_name_function",
        "a_query_spoils_a_capture",
    ],
)
def test_the_simulation_behaves_as_measured(behaviour):
    done = check(behaviour)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_null_buffer_crashes():
    assert check("a_null_buffer").returncode == -signal.SIGSEGV
