"""`gpushim sweep` before any job runs: its configurations, and wrong use."""

import pytest

from tests.command.cli import ask, gpushim, refusal, rows


def configs(*flags):
    return ask("sweep", "--dry-run", *flags)["configs"]


def test_sets_make_a_grid_whose_last_variable_changes_fastest(tmp_path):
    answer = ask("sweep", "--set", "A=1,2", "--set=B=x,y", "--dry-run", cwd=tmp_path)
    assert answer == {"configs": [{"A": a, "B": b} for a in "12" for b in "xy"]}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("devices", "layouts"),
    [
        (1, ["2d 1 1", "3d 1 1"]),
        (4, ["2d 2 2", "2.5d 1 2 2"]),
        (6, []),
        (8, ["2.5d 2 4 2", "3d 4 2"]),
        (27, ["2.5d 3 9 3", "3d 9 3"]),
        (64, ["2d 8 8", "2.5d 1 8 8", "2.5d 4 16 4", "2.5d 16 32 2", "3d 16 4"]),
        (125, ["2.5d 5 25 5", "3d 25 5"]),
    ],
)
def test_every_tensor_parallel_layout_is_listed(devices, layouts):
    found = configs("--tensor-parallel", str(devices))
    assert {config.pop("TP_SIZE") for config in found} == {str(devices)}
    assert [" ".join(config.values()) for config in found] == ["none 1 1", "1d 1 1", *layouts]
    for config in found:
        depth = ["TP_DEPTH"] * (config["TP_MODE"] == "2.5d")
        assert list(config) == ["TP_MODE", *depth, "TP_BATCH_DIV", "TP_HIDDEN_DIV"]


def test_layouts_combine_with_sets_and_an_unset_depth_is_an_empty_cell():
    table = rows("sweep", "--dry-run", "--tensor-parallel", "8", "--set", "B=1,2")
    depths = [("none", ""), ("1d", ""), ("2.5d", "2"), ("3d", "")]
    found = [(row["B"], row["TP_MODE"], row["TP_DEPTH"]) for row in table]
    assert found == [(b, *layout) for b in "12" for layout in depths]


def test_values_stay_text():
    flags = ["--set", 'V==1+1,a\\,b,,"q",\x1b[2J']
    assert [config["V"] for config in configs(*flags)] == ["=1+1", "a,b", "", '"q"', "\x1b[2J"]
    cells = [row["V"] for row in rows("sweep", "--dry-run", *flags)]
    assert cells == ["'=1+1", "a,b", "", '"q"', "\\x1b[2J"]
    assert gpushim("sweep", "--dry-run", *flags).stdout.splitlines()[-1] == "V=\\x1b[2J"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "something to vary"),
        ("--set A", "--set 'A': expected"),
        ("--set A=", "--set 'A=': expected"),
        ("--set =1", "--set '=1': expected"),
        ("--set 1A=1", "--set '1A=1': expected"),
        ("--set a-b=1", "--set 'a-b=1': expected"),
        ("--set A=1,1", "has '1' twice"),
        ("--set A=1 --set A=2", "A is set twice"),
        ("--set TP_MODE=x --tensor-parallel 4", "TP_MODE is set twice"),
        ("--tensor-parallel 0", "--tensor-parallel '0': expected"),
        ("--tensor-parallel -4", "--tensor-parallel '-4': expected"),
        ("--set A=1 --timeout soon", "--timeout 'soon': expected"),
        ("--set A=1 --hang soon", "GPUSHIM_HANG"),
        ("--set A=1 --capture off", "would measure nothing"),
        ("--set GPUSHIM_BUFFER=1M,much", "much"),
        ("--set GPUSHIM_DIR=a,b", "cannot vary GPUSHIM_DIR"),
        ("--set A=1 --per B", "--per 'B': expected"),
        ("--set A=1,x --per A", "whole number"),
        ("--set A=1 --html page.html --json", "--html writes a page"),
        ("--set A=1 --html missing/page.html", "cannot write missing/page.html"),
        ("--set A=1 --html .", "Is a directory"),
        (" ".join(f"--set V{i}=0,1" for i in range(64)), "over 10000 configurations"),
    ],
    ids=lambda text: text[:30],
)
def test_wrong_use_is_refused_before_anything_runs(tmp_path, flags, cause):
    assert cause in refusal("sweep", *flags.split(), "--", "touch", "ran", cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_only_a_dry_run_needs_no_job():
    assert "needs a job" in refusal("sweep", "--set", "A=1")
