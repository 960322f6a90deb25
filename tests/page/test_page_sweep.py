"""The page of a sweep, in Chromium."""

from tests.scenarios.harness import Scenario
from tests.scenarios.sweeps import SCRIPT, start

MARKUP = "</script><img src=x>"


def test_rows_come_best_first_and_failures_with_their_causes_as_text(page, tmp_path):
    loop = f"{SCRIPT} init repeat 6 [ sync sleep $MS step ]"
    command = f'case "$MS" in [0-9]*) {loop};; *) echo "Error: $MS"; exit 3;; esac'
    flags = ["--set", f"MS=100,{MARKUP},9", "--html", page.path]
    assert start(Scenario(tmp_path), flags, command).finish().stdout == f"wrote {page.path}\n"
    page.chromium.open(page.path)
    page.opened = True
    assert [row[:2] for row in page.rows("#standings")] == [["1", "9"], ["2", "100"]]
    assert page.text("#standings .chip") == "best"
    failure = f"MS={MARKUP}: failed. exit status 3; it wrote: Error: {MARKUP} {tmp_path}"
    assert page.text("#failures p").startswith(failure)
    assert page.each("img") == []
    assert "on GPU" not in page.text("#standings")


def test_traced_steps_add_the_gpus_times(page, tmp_path):
    flags = ["--set", "US=300", "--capture", "all", "--html", page.path]
    start(Scenario(tmp_path), flags, f"{SCRIPT} init repeat 6 [ spin $US sync step ]").finish()
    page.chromium.open(page.path)
    page.opened = True
    assert "Step on GPU" in page.text("#standings")
    assert page.rows("#standings")[0][5].split()[0] == "300"
