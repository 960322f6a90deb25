"""CUPTI's, NVML's and NCCL's interfaces, as the shim uses them, in other releases."""

import re

import pytest

from tests.headers.releases import (
    NEWEST,
    OLDEST,
    RELEASES,
    assert_facts,
    bare,
    cc,
    each_of,
    evaluate,
    ours,
    prototypes,
    source,
)
from tests.paths import BUILD


def places(structure, fields):
    forms = ["offsetof({0}, {1})", "sizeof((({0} *)0)->{1})"]
    return [form.format(structure, field) for field in sorted(fields) for form in forms]


@each_of(RELEASES)
@pytest.mark.parametrize("kind", ["Kernel", "Memcpy", "MemcpyPtoP", "Memset"])
def test_the_fields_that_we_read_are_where_that_cupti_writes_them(release, kind, tmp_path):
    code = source("collector/cupti/records.c")
    owner = {"Kernel": "kernel", "Memcpy": r"(?:copy|\(activity\))"}.get(kind, r"\(activity\)")
    fields = set(re.findall(rf"{owner}->(\w+)", code))
    assert {"start", "correlationId"} < fields
    numbers = re.findall(rf"\}} CUpti_Activity{kind}(\d+);", bare(release / "cupti_activity.h"))
    written = places(f"CUpti_Activity{kind}{max(map(int, numbers))}", fields)
    read = places(re.search(rf"CUpti_Activity{kind}\d+", code)[0], fields)
    theirs = evaluate(release, "#include <cupti.h>", written, tmp_path)
    assert [*theirs.values()] == [*evaluate(ours(), "#include <cupti.h>", read, tmp_path).values()]


@each_of(RELEASES)
def test_callbacks_keep_their_numbers(release, tmp_path):
    table = '#include "collector/cuda/driver_table.h"'
    rows = f"""{table}
        #define ONE(name, suffix, ...) @ name##suffix
        #define TWO(twin, since, name, suffix, ...) @ name##suffix @ name##suffix##twin
        DRIVER_TABLE(ONE, TWO)"""
    hooked = re.findall(r"@ (\w+)", cc(ours(), "-E", "-P", code=rows))
    names = [f"CUPTI_DRIVER_TRACE_CBID_{name}" for name in hooked]
    listed = re.findall(r"(\w+)\s*=\s*(\d+),", bare(release / "cupti_driver_cbid.h"))
    theirs = {name: int(number) for name, number in listed if name in names}
    assert len(theirs) > 100
    assert release != NEWEST or set(theirs) == set(names)
    assert theirs.items() <= evaluate(ours(), table, names, tmp_path).items()


def test_the_oldest_cupti_is_taken():
    preamble = '#include <cupti_version.h>\n#include "trace/common/cupti_places.h"'
    assert_facts(OLDEST, preamble, ["CUPTI_API_VERSION == CUPTI_OLDEST_VERSION"])


@each_of(RELEASES)
def test_cupti_has_the_functions_that_we_call(release):
    called = re.findall(r"F\((cupti\w+)\)", source("collector/cupti/library.h"))
    assert called
    for header in ("cupti_activity.h", "cupti_callbacks.h", "cupti_result.h", "cupti_version.h"):
        called = [name for name in called if name not in prototypes(release / header, "cupti")]
    assert called == []


@each_of([*RELEASES, BUILD / "headers/12.2"])
def test_nvmls_structures_and_constants_are_as_we_declare_them(release):
    code = source("collector/memory/nvml.c") + source("collector/cuda/sensors.c")
    declared = prototypes(release / "nvml.h", "nvml")
    called = set(re.findall(r'"(nvml\w+)"', code))
    assert called - set(declared) <= {"nvmlDeviceGetCurrentClocksEventReasons"}
    (listing,) = (name for name in called if "Processes" in name)
    process = declared[listing][2].split()[0]
    facts = [
        f"sizeof(struct nvml_process) == sizeof({process})",
        f"offsetof(struct nvml_process, pid) == offsetof({process}, pid)",
        f"offsetof(struct nvml_process, used) == offsetof({process}, usedGpuMemory)",
        "NVML_MEMORY_VERSION_2 == nvmlMemory_v2",
        "offsetof(struct nvml_memory, used) == offsetof(nvmlMemory_v2_t, used)",
        "(int)CLOCK_OF_MULTIPROCESSORS == (int)NVML_CLOCK_SM",
        "(int)CLOCK_OF_MEMORY == (int)NVML_CLOCK_MEM",
        "(int)SENSOR_OF_DIE == (int)NVML_TEMPERATURE_GPU",
        "nvmlClocksThrottleReasonAll >> THROTTLE_REASONS == 0",
    ]
    own = re.findall(r"struct nvml_\w+ \{.*?\};|#define NVML_.*?\n|enum \{ CLOCK.*?;", code, re.S)
    own += re.findall(r"enum \{ THROTTLE_REASONS.*", source("trace/analysis/sensors.h"))
    preamble = ["#define NVML_NO_UNVERSIONED_FUNC_DEFS", "#include <nvml.h>", "#include <stddef.h>"]
    assert_facts(release, "\n".join(preamble + own), facts)


@each_of([OLDEST, NEWEST])
def test_nccls_operations_are_hooked_and_read_in_the_right_places(release):
    code = source("preload/nccl_hooks.c")
    expanded = cc(
        ours(), "-E", "-P", code=f"{code}\n#define O(...) @ __VA_ARGS__;\nNCCL_TABLE(O, O)"
    )
    rows = {name: rest.split(", ") for name, rest in re.findall(r"@ (\w+), (.*?);", expanded)}
    declared = prototypes(release / "nccl.h", "nccl")
    assert max(len(declared.get(name, [])) for name in rows) <= int(
        re.search(r"word words\[(\d+)", code)[1]
    )
    operations = {name for name, listed in declared.items() if "cudaStream_t stream" in listed}
    assert operations - set(rows) <= {"ncclPutSignal", "ncclSignal", "ncclWaitSignal"}
    assert "ncclAllReduce" in operations
    for name in operations & set(rows):
        listed, (_, count, peer, communicator, _) = declared[name], rows[name]
        kinds = [each.split()[0] for each in listed]
        assert kinds[int(count) :][:2] == ["size_t", "ncclDataType_t"], name
        assert kinds[int(communicator) :][:2] == ["ncclComm_t", "cudaStream_t"], name
        assert (str(kinds.index("int")) if "int" in kinds else "NONE") == peer, name


def test_nccls_types_and_configuration_are_as_we_declare_them():
    facts = [
        "(int)NCCL_TYPES == (int)ncclNumTypes",
        "(int)NCCL_IN_PROGRESS == (int)ncclInProgress",
        "NCCL_NO_COLOUR == NCCL_SPLIT_NOCOLOR",
        "sizeof(struct nccl_id) == sizeof(ncclUniqueId)",
        "offsetof(ncclConfig_t, commName) == 48",
    ]
    includes = ["<nccl.h>", '"collector/nccl/library.h"', '"tests/sim/nccl/nccl.h"']
    assert_facts(NEWEST, "\n".join(f"#include {each}" for each in includes), facts)
