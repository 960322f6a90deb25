"""Clocks, power, temperature and the reasons for low clocks, from NVML."""

import re
import struct

import pytest

from tests.scenarios.collectives import Rank
from tests.scenarios.harness import eventually

THERMAL = 0x20


def records(job, kind):
    try:
        return [row for path in job.files() for row in getattr(Rank(path), kind)]
    except (AssertionError, ValueError, struct.error):  # a chunk is being written
        return []


def test_a_gpu_that_begins_to_throttle_is_seen_to(job):
    gate = job.folder / "hot"
    options = {"SIM_NVML_THROTTLES": THERMAL, "SIM_NVML_THROTTLES_IF": gate, "SIM_DEVICES": 2}
    running = job.start("device 1 wait done", capture="watch", flush="20ms", **options)
    eventually(lambda: records(job, "sensor"), "there is a reading")
    gate.touch()
    running.hold("done", lambda: len(records(job, "sensor")) == 2, "there is another")
    running.finish()
    before, after = map(vars, records(job, "sensor"))
    assert after.pop("time_ns") - before.pop("time_ns") >= 10**9
    usual = {"device": 1, "max_clock_mhz": 1980, "memory_clock_mhz": 2619, "flags": 1}
    usual |= {"clock_mhz": 1980, "power_mw": 550000, "power_limit_mw": 700000}
    assert before == usual | {"temperature_c": 60, "throttles": 0}
    hot = {"clock_mhz": 990, "power_mw": 350000, "temperature_c": 88, "throttles": THERMAL}
    assert after == usual | hot


def test_sensors_are_read_without_memory(job):
    running = job.start("init wait done", capture="watch", flush="20ms", record="-memory")
    running.hold("done", lambda: records(job, "sensor"), "there is a reading")
    running.finish()
    assert Rank(*job.files()).memory == []


def test_a_gpu_without_sensors_has_no_readings(job):
    running = job.start("init wait done", capture="watch", flush="20ms", SIM_NVML_NO_SENSORS=1)

    def nvml_has_answered():
        return any(row.used_bytes for row in records(job, "memory") if row.device == 0)

    running.hold("done", nvml_has_answered, "NVML has been read")
    running.finish()
    assert Rank(*job.files()).sensor == []


@pytest.mark.gpu
def test_the_sensors_give_likely_values(job):
    running = job.start("init spin 1000 sync wait done", capture="watch")
    running.hold("done", lambda: records(job, "sensor"), "there is a reading")
    running.finish()
    reading = Rank(*job.files()).sensor[-1]
    assert 100 <= reading.clock_mhz <= reading.max_clock_mhz < 5000
    assert 100 <= reading.memory_clock_mhz < 30000
    assert 1000 < reading.power_mw < 2 * reading.power_limit_mw
    assert 5 < reading.temperature_c < 110
    assert reading.flags == 1


STARTS_AGAIN = "repeat 100 [ init-driver usleep 2000 ]"


def test_nvml_starts_apart_from_cuinit_and_cupti(job):
    program = f"init-driver background 2 [ {STARTS_AGAIN} ] init sleep 20 start launch a 3 stop"
    job.run(f"{program} sync join", capture="profiler-api", sample="1ms", SIM_NVML_START_MS=80)
    log = job.log.read_text()
    assert re.findall(r"nvml-starts\n(.*?)nvml-has-started", log, re.S) == ["", ""]
    assert log.index("nvml-has-started") < log.index("context") < log.index("attach")
    assert job.kernels() == {"a": 3} and records(job, "sensor")


@pytest.mark.gpu
def test_other_threads_can_call_cuinit_while_the_collector_starts(job):
    again = f"threads 1 [ {STARTS_AGAIN} ]"
    job.run(f"init start launch a 3 {again} {again} stop sync", capture="profiler-api")
    assert job.kernels() == {"a": 3}
