"""The importer guesses each key from the one before, and a wrong guess must never show."""

import random

from tests.command.cli import report

SPELLINGS = ['"dur":', '"dur": ', '"dur" :', '"dur":\n', '"\\u0064ur": ', " " * 60 + '"dur": ']
LOOKALIKES = ['"du": ', '"dur ": ', '"durr": ', '"d\\"ur": ', '"Dur\\\\": ']


def test_keys_in_every_order_and_spelling_among_very_many_others(tmp_path):
    dice = random.Random(1)
    events = []
    for i in range(3000):
        members = ['"ph": "X"', '"cat": "kernel"', '"name": "k"', '"pid": 0', '"tid": 7']
        members += [f'"ts": {123456789012 + 5000 * i}', f"{dice.choice(SPELLINGS)}{i}"]
        members += [f"{dice.choice(LOOKALIKES)}1", f'"key{i // 8}": 1', '"args": {"dur": 1}']
        if i % 3 == 0:
            dice.shuffle(members)
        events.append("{" + ", ".join(members) + "}")
    path = tmp_path / "trace.json"
    path.write_text("[" + ",\n".join(events) + "]")
    rank = report(path)
    assert (rank["kernels"]["count"], rank["kernels"]["total_ns"]) == (
        3000,
        1000 * sum(range(3000)),
    )
    assert rank["gpu"]["span_ns"] == 1000 * (5000 * 2999 + 2999)
