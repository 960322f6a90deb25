import json

import pytest

from tests.command.cli import ask, gpushim, kernels, report, rows, screen
from tests.command.traces import SECOND, Trace

ODD = [
    bytes(range(256)),
    b"n" * 65536,
    b"\xff" * 65536,
    "é".encode() * 32768,
    "cut 字".encode()[:-1],
    b"\xed\xa0\x80 \xc0\xaf \xf4\x90\x80\x80",
    "\u202eright to left\u2028\x9b2J".encode(),
    b"\x1b]0;title\x07\r\n",
    b"=cmd|' /C calc'!A0",
    b"  +1",
    b"-1",
    b"@SUM(A1)",
    b"\t=1",
    b'a","=1',
    b"<script>alert(1)</script>",
    b"%n%s%s",
    b"",
]


def with_kernels(folder, names, **meta):
    trace = Trace(folder, **meta)
    trace.window(0, SECOND)
    for place, name in enumerate(names):
        trace.launch(place, 10_000 * (place + 1), 9000 - place, name)
    return trace


def spelled(name):
    return name.decode(errors="backslashreplace")


def shown_names(path):
    lines = gpushim("kernels", path, "--top", "all").stdout.splitlines()
    column = lines[2].index("kernel")
    assert max(map(len, lines)) <= 80
    return [line[column:] for line in lines[3:-3]]


def test_odd_names_are_whole_in_json(tmp_path):
    path = with_kernels(tmp_path, ODD).end().write().path
    assert list(kernels(path)) == list(map(spelled, ODD))
    text = gpushim("export", path, "-f", "chrome", "-o", "-").stdout
    events = json.loads(text)["traceEvents"]
    assert [e["name"] for e in events if e.get("cat") == "kernel"] == list(map(spelled, ODD))
    assert "</script" not in text and text.replace("\n", "").isprintable()


def test_odd_names_stay_text_in_a_spreadsheet(tmp_path):
    table = rows("kernels", with_kernels(tmp_path, ODD).end().write().path)
    assert [row["total_ns"] for row in table] == [str(9000 - n) for n in range(len(ODD))]
    for cell in (row[key] for row in table for key in ("name", "mangled")):
        assert cell.isprintable() and len(cell) <= 32767
        assert not cell.lstrip().startswith(tuple("=+-@"))
    assert {"'=cmd|' /C calc'!A0", 'a","=1'} <= {row["name"] for row in table}


def test_names_like_numbers_stay_text_in_a_spreadsheet(tmp_path):
    path = with_kernels(tmp_path, ["007", "1.10", "1/2", "True", "2d"]).end().write().path
    names = [row["name"] for row in rows("kernels", path)]
    assert names == ["'007", "'1.10", "'1/2", "'True", "2d"]


@pytest.mark.parametrize("odd", ODD[:-1], ids=range(len(ODD) - 1))
def test_odd_text_anywhere_stays_text(tmp_path, odd):
    trace = with_kernels(tmp_path, [odd], host=odd, command=odd, settings={"STEP_ON": odd})
    trace.add("meta", key=odd, value=odd)
    trace.add("meta", key="step_source", value=odd)
    trace.add("device", name=odd)
    trace.add("thread", thread=7, name=odd)
    trace.add("notice", level=1, text=odd)
    trace.call(5, odd)
    trace.timed("range", 5, 5, text=odd, domain=trace.name(odd))
    trace.end().write()
    Trace(tmp_path, rank=1).end().write()
    for command in ("report", "kernels", "steps"):
        assert screen(command, tmp_path)
    rank = report(trace.path)
    assert rank["host"] == rank["notices"][0]["text"] == spelled(odd)
    assert rank["calls"][spelled(odd)] == 1
    assert rows("report", trace.path)[0]["host"].isprintable()
    events = json.loads(gpushim("export", trace.path, "-f", "chrome", "-o", "-").stdout)
    assert sum(event["name"] == spelled(odd) for event in events["traceEvents"]) == 3


def test_names_are_demangled_and_kept_as_recorded_too(tmp_path):
    long = "_Z1fI" + "".join(f"6Type{n:02}" for n in range(100)) * 4 + "Evv"
    names = ["_ZN2at6native4fillIfLi4EEEvPT_", long, "_Zbroken", "i", b"_Z1fv\0more"]
    table = ask("kernels", with_kernels(tmp_path, names).end().write().path)["kernels"]
    assert [row["name"] for row in table] == [
        "void at::native::fill<float, 4>(float*)",
        "void f<" + ", ".join([f"Type{n:02}" for n in range(100)] * 4) + ">()",
        "_Zbroken",
        "i",
        "_Z1fv\0more",
    ]
    assert table[0]["mangled"] == names[0]


def doubling(levels):
    """Each level is a template of the one before, twice."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    ids = [(digits[n // 36] if n >= 36 else "") + digits[n % 36] for n in range(levels)]
    return "1AIiiE" + "".join(f"S_IS{id}_S{id}_E" for id in ids)


def test_hostile_names_stay_mangled_and_spoil_no_other(tmp_path):
    hostile = [
        "_Z1f" + "P" * 65000 + "i",
        "_Z1f" + doubling(60),
        "_Z1fDpFv" + doubling(60) + "E",
        "_Z1f" + "1AI" * 20000 + "i" + "E" * 20000,
    ]
    path = with_kernels(tmp_path, [*hostile, "_Z4lastv"]).end().write().path
    assert list(kernels(path)) == [*hostile, "last()"]
    assert gpushim("kernels", path).stderr == ""


def test_kernels_whose_names_were_lost_stay_apart(tmp_path):
    path = with_kernels(tmp_path, [901, 902, 0]).end().write().path
    assert list(kernels(path)) == ["(lost name 901)", "(lost name 902)", "(unnamed)"]


def test_short_names_keep_what_the_kernel_computes(tmp_path):
    elementwise = "void at::native::vectorized_elementwise_kernel<4, at::native::{0}, {1} >(int)"
    array = "std::array<char*, 3ul>"
    cutlass = "cutlass_80_tensorop_s1688gemm_128x128_32x3_{}_align4"
    expected = {
        elementwise.format("CUDAFunctor_add<float>", array): "vectorized..<CUDAFunctor_add,float>",
        elementwise.format(
            "gelu_kernel(at::TensorIteratorBase&)::{lambda()#2}::operator()() const", array
        ): "vectorized..<gelu_kernel>",
        "void (anonymous namespace)::softmax<float, 10>(float*)": "softmax<float> [10]",
        "void (anonymous namespace)::softmax<float, 11>(float*)": "softmax<float> [11]",
        f"void cutlass::Kernel2<{cutlass.format('nn')}>(Params)": (
            "cutlass_80_s1688gemm_128x128_32x3_nn.."
        ),
        "ampere_sgemm_32x128_nt": "ampere_sgemm_32x128_nt",
        "ns::scale(float*)": "scale [float]",
        "ns::scale(int*)": "scale [int]",
    }
    assert shown_names(with_kernels(tmp_path, expected).end().write().path) == [*expected.values()]


def test_different_kernels_never_look_the_same(tmp_path):
    names = [f"{'same_' * 20}{a}_{'x' * 40}_{b}" for a in range(12) for b in range(12)]
    names += ["f(int)", "_Z1fi", "f [#146]", *ODD]
    shown = shown_names(with_kernels(tmp_path, names).end().write().path)
    assert len(set(shown)) == len(names)
