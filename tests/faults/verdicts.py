"""A plugin of `make test-gpu`: one closing line for each kind of fault that a GPU is to confirm."""

from collections import Counter

from tests.faults.table import FAULTS

ON_A_GPU = [fault for fault in FAULTS if fault.places != ["sim"]]
OUTCOMES = ["failed", "error", "passed", "skipped", "xfailed"]


def pytest_addoption(parser):
    parser.addoption("--only-faults", action="store_true", help="only the fault table's tests")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--only-faults"):
        items[:] = [item for item in items if any(f.covers(item.nodeid) for f in ON_A_GPU)]


def verdict(fault, tally):
    if not tally:
        return "not run", "`make soak-gpu` runs it" if "soak" in fault.places else ""
    word = "FAILED" if tally["failed"] or tally["error"] else "passed"
    word = "skipped" if word == "passed" and not tally["passed"] else word
    return word, ", ".join(f"{count} {outcome}" for outcome, count in tally.items())


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("kinds of fault")
    for fault in ON_A_GPU:
        tally = Counter(
            outcome
            for outcome in OUTCOMES
            for report in terminalreporter.stats.get(outcome, [])
            if fault.covers(report.nodeid)
        )
        word, detail = verdict(fault, tally)
        terminalreporter.write_line(f"{fault.number:>2} {fault.kind:<33}{word:<9}{detail}".rstrip())
