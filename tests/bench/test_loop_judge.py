"""The judge of the GPU tests' steps, on a made-up log: it must be able to say no."""

import pytest

from tests.gpu.loops.judge import Judgement

LOG = {
    "steps": [
        {"stage": None, "start_ns": start, "closing_ns": start + 60, "end_ns": start + 90}
        for start in (100, 200, 300, 500)
    ],
    "others": [{"what": "evaluation", "start_ns": 400, "end_ns": 490}],
}
RIGHT = [(0, 170), (170, 295), (310, 380), (490, 570)]


def judged(spans, first=0, stage=None):
    found = [
        {"step": number, "stage": stage, "start_ns": start, "duration_ns": end - start}
        for number, (start, end) in enumerate(spans, first)
    ]
    return Judgement(LOG, found)


def test_bookkeeping_may_fall_on_either_side_of_an_edge():
    assert judged(RIGHT).hit
    assert judged(RIGHT).text() == "4 steps of 4"


def test_an_evaluation_inside_a_step_is_told():
    judgement = judged([*RIGHT[:3], (380, 570)])
    assert judgement.text() == "4 steps of 4; evaluation falls inside a step"


@pytest.mark.parametrize(
    ("judgement", "text"),
    [
        (judged([]), "0 steps of 4; wrong edges in 4 (0,1,2,3)"),
        (judged([(0, 150), (150, 295), *RIGHT[2:]]), "4 steps of 4; wrong edges in 2 (0,1)"),
        (judged([(0, 205), (205, 295), *RIGHT[2:]]), "4 steps of 4; wrong edges in 1 (0)"),
        (judged([(0, 170), (240, 295), *RIGHT[2:]]), "4 steps of 4; wrong edges in 1 (1)"),
        (judged([*RIGHT[:3], (400, 490), RIGHT[3]]), "5 steps of 4; wrong numbers in 1 (3)"),
        (judged(RIGHT, first=1), "4 steps of 4; wrong numbers in 4 (0,1,2,3)"),
        (judged(RIGHT, stage="decode"), "4 steps of 4; wrong stages in 4 (0,1,2,3)"),
    ],
    ids=["none", "early", "late", "cut", "extra", "shifted", "staged"],
)
def test_wrong_steps_are_a_miss(judgement, text):
    assert not judgement.hit
    assert judgement.text().startswith(text)
