"""The driver's and the runtime's interfaces, as the product uses them, in other releases."""

import ctypes
import re
import sys

import pytest

from tests.command.test_command_kernels import assert_occupancy_agrees
from tests.headers.releases import (
    NEWEST,
    RELEASES,
    SHIM_SOURCES,
    assert_facts,
    bare,
    cc,
    each_of,
    evaluate,
    ours,
    prototypes,
    source,
)
from tests.paths import REPO

ROWS = """
#include "collector/cuda/driver_table.h"
#define ONE(name, suffix, since, category, passage, parameters, ...) @ name##_v##since parameters;
#define TWO(twin, twin_since, name, suffix, since, category, passage, parameters, ...) \
    @ name##_v##since parameters; @ name##_v##twin_since##twin parameters;
DRIVER_TABLE(ONE, TWO)
"""

# Whatever takes a stream, and is not in the table. docs/limits.md names those that queue work.
PASSED_OVER = re.compile(
    r"cu(StreamGet\w+|Stream(Copy|Set)Attributes?|StreamIsCapturing|StreamQuery"
    r"|StreamUpdateCaptureDependencies|Stream(Begin|End)CaptureToCig|StreamWriteValue\d+"
    r"|StreamAttachMemAsync|SignalExternalSemaphoresAsync|Graphics(Map|Unmap)Resources|GraphUpload"
    r"|Mem(Prefetch|Discard)\w*Async|MemBatchDecompressAsync|MemMapArrayAsync|FabricCpyBatchAsync)"
)


def driver_rows():
    return dict(re.findall(r"@ (\w+) (\(.*?\));", cc(ours(), "-E", "-P", code=ROWS)))


def typedefs(release):
    return set(re.findall(r"PFN_(\w+)\)", bare(release / "cudaTypedefs.h")))


def split(versioned):
    name, version = re.fullmatch(r"(\w+)_v(\d+)(?:_pt..)?", versioned).groups()
    return name, int(version)


def test_the_shim_builds_with_the_newest_headers():
    files = [path for path in SHIM_SOURCES if path.suffix == ".c"]
    cc(NEWEST, "-fsyntax-only", "-Wall", "-Wextra", "-Wshadow", "-Werror", *files)


@each_of(RELEASES)
def test_the_drivers_hooks_have_its_parameters(release):
    known = typedefs(release)
    facts = [
        f"__builtin_types_compatible_p(PFN_{name}, CUresult(*){parameters})"
        for name, parameters in driver_rows().items()
        if name in known
    ]
    assert len(facts) > 100
    assert_facts(release, "#define __CUDA_API_VERSION_INTERNAL\n#include <cudaTypedefs.h>", facts)


@each_of(RELEASES)
def test_the_runtimes_hooks_have_its_parameters(release):
    code = """#include "preload/runtime_table.h"
        #define ONE(name, category, parameters, ...) @ name parameters;
        #define TWO(twin, ...) ONE(__VA_ARGS__)
        RUNTIME_TABLE(ONE, TWO)"""
    rows = re.findall(r"@ (cuda(?!Profiler)\w+) (\(.*?\));", cc(release, "-E", "-P", code=code))
    facts = [f"__builtin_types_compatible_p(__typeof__({n}), cudaError_t {p})" for n, p in rows]
    assert_facts(release, "#include <cuda_runtime_api.h>", facts)


def test_no_later_version_of_a_hooked_function_is_missing():
    rows = driver_rows()
    first = dict(sorted(map(split, rows), reverse=True))
    later = {each for each in typedefs(NEWEST) if split(each)[1] >= first.get(split(each)[0], 1e9)}
    assert later - set(rows) == set()
    newest = re.search(r"NEWEST_VERSION = (\d+)", source("preload/driver_hooks.h"))[1]
    assert f"#define CUDA_VERSION {newest}" in bare(NEWEST / "cuda.h")


def test_whatever_takes_a_stream_is_hooked_or_known():
    hooked = {split(each)[0] for each in driver_rows()}
    streamed = {split(each)[0] for each in typedefs(NEWEST) if re.search("_pt..$", each)}
    assert {name for name in streamed - hooked if not PASSED_OVER.fullmatch(name)} == set()


@each_of(RELEASES)
def test_the_constants_that_the_shim_uses_keep_their_values(release, tmp_path):
    headers = ["cuda.h", "cupti_activity.h", "cupti_callbacks.h", "cupti_result.h"]
    headers += ["nvtx3/nvToolsExt.h", "nvtx3/nvtxDetail/nvtxTypes.h"]
    constant = r"\b(?:CU|CUDA_ERROR|CUPTI|NVTX)_\w+"
    defined = re.findall(rf"({constant})\s*=", "".join(bare(release / each) for each in headers))
    code = "".join(path.read_text() for path in SHIM_SOURCES)
    used = re.findall(constant, code)
    used += [f"NVTX_CBID_{a}_{b}" for a, b in re.findall(r"ROW\((CORE2?), (\w+),", code)]
    used += [f"CU_DEVICE_ATTRIBUTE_{name}" for name in re.findall(r"= ATTRIBUTE\((\w+)\)", code)]
    names = sorted(set(used) & set(defined))
    assert len(names) > 90
    names += [f"offsetof(nvtxEventAttributes_t, {name})" for name in ("messageType", "message")]
    preamble = "#define NVTX_NO_IMPL\n#include <cupti.h>\n#include <nvtx3/nvToolsExt.h>"
    theirs = evaluate(release, preamble, names, tmp_path)
    assert theirs == evaluate(ours(), preamble, names, tmp_path)


def test_a_locality_domains_device_is_where_we_read_it():
    facts = [
        "(int)NEWER_LOCATION_LOCALITY_DOMAIN == (int)CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN",
        "offsetof(CUmemLocation, localized.deviceId) == offsetof(CUmemLocation, id)",
        "sizeof((CUmemLocation){0}.localized.deviceId) == 1",
    ]
    assert_facts(NEWEST, '#include <stddef.h>\n#include "collector/cuda/driver_newer.h"', facts)


def test_every_format_of_array_has_a_size(tmp_path):
    formats = sorted(set(re.findall(r"CU_AD_FORMAT_(?!MAX)(\w+)\s*=", bare(NEWEST / "cuda.h"))))
    asked = [f"BITS(CU_AD_FORMAT_{name})" for name in formats]
    preamble = """#include "preload/sizes.c"
        #define BITS(format) sizes_of_flat_array(&(CUDA_ARRAY_DESCRIPTOR){4, 2, format, 1})"""
    bits = dict(zip(formats, evaluate(NEWEST, preamble, asked, tmp_path).values(), strict=True))
    assert [name for name in formats if not bits[name]] == []
    samples = {"420": 1.5, "422": 2, "444": 3}
    planar = [re.fullmatch(r"UINT(\d+)_\w*PLANAR_(\d+)", name) for name in formats]
    wanted = {each[0]: int(each[1]) * samples[each[2]] for each in planar if each}
    assert wanted and wanted.items() <= bits.items()


def test_every_error_that_needs_a_new_process_is_sticky():
    text = (NEWEST / "cuda.h").read_text(errors="replace")
    errors = re.findall(r"/\*\*((?:(?!\*/).)*)\*/\s*CUDA_ERROR_\w+\s*=\s*(\d+)", text, re.S)
    fatal = {number for comment, number in errors if "relaunched" in comment}
    assert "700" in fatal
    assert fatal <= set(re.findall(r"\{(\d+),", source("trace/common/sticky.c")))


@each_of(RELEASES)
def test_the_python_packages_calls_have_the_drivers_parameters(release, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPO / "scripts/python")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    calls = __import__("gpushim._driver")._driver._ARGUMENTS
    declared = prototypes(release / "cuda.h", "cu")
    wanted = {}
    for name, kinds in calls.items():
        parameters = declared.get(name) or declared[name.removesuffix("_v2")]
        if name in ("cuMemAlloc_v2", "cuMemFree_v2"):
            parameters = [each.replace("_v1", "") for each in parameters]
            parameters = [each.replace("unsigned int", "size_t") for each in parameters]
        for place, (kind, parameter) in enumerate(zip(kinds, parameters, strict=True)):
            written = re.sub(r"\w+$", "", parameter)
            wanted[f"sizeof({written}) /* {name} {place} */"] = ctypes.sizeof(kind)
    assert evaluate(release, "#include <cuda.h>", list(wanted), tmp_path) == wanted


@pytest.mark.parametrize("capability", [(10, 1), (10, 3), (10, 7), (11, 0), (12, 1)])
def test_occupancy_is_that_of_the_newest_calculator(tmp_path, capability):
    cc(NEWEST, "-o", tmp_path / "calculator", "tests/command/occupancy.c")
    shared_bytes = (100 if capability[0] == 12 else 228) * 1024
    device = (*capability, 1536, shared_bytes)
    assert_occupancy_agrees(tmp_path, tmp_path / "calculator", device, has_block_limit=False)
