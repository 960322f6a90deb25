"""Compares the steps that gpushim found with those of a job's own log."""

import bisect
import math

# A found step may start at its first CUDA call, which comes a little after the job's own start.
LATE_START = 0.25


def end_ns(found):
    return found["start_ns"] + found["duration_ns"]


def logged_number(log, found):
    """The last logged step whose closing part had begun when the found step ended; or -1."""
    return bisect.bisect_right([step["closing_ns"] for step in log["steps"]], end_ns(found)) - 1


def has_right_edges(steps, number, found):
    """An edge lies between the start of one step's closing part and the start of the next step.
    So what follows the update, such as reading the loss, may fall on either side."""
    own = steps[number]
    next_ns = steps[number + 1]["start_ns"] if number + 1 < len(steps) else math.inf
    if number == 0:
        earliest_ns, latest_ns = 0, own["end_ns"]
    else:
        earliest_ns = steps[number - 1]["closing_ns"]
        latest_ns = own["start_ns"] + LATE_START * (own["closing_ns"] - own["start_ns"])
    starts = earliest_ns <= found["start_ns"] <= latest_ns
    return starts and own["closing_ns"] <= end_ns(found) <= next_ns


class Judgement:
    """Found steps are matched to logged ones by time, so that one step too many spoils the count
    and the numbers, but not every edge after it."""

    def __init__(self, log, found):
        steps = log["steps"]
        pairs = [(logged_number(log, step), step) for step in found]
        right = {n: step for n, step in pairs if n >= 0 and has_right_edges(steps, n, step)}
        self.logged, self.found = len(steps), len(found)
        self.wrong = {
            "edges": [n for n in range(len(steps)) if n not in right],
            "numbers": [n for n, step in right.items() if step["step"] != n],
            "stages": [n for n, step in right.items() if step["stage"] != steps[n]["stage"]],
        }
        self.hit = self.found == self.logged and not any(self.wrong.values())
        middles = [(o["what"], (o["start_ns"] + o["end_ns"]) / 2) for o in log["others"]]
        self.absorbed = sorted(
            {what for what, ns in middles for s in found if s["start_ns"] < ns < end_ns(s)}
        )

    def text(self):
        parts = [f"{self.found} steps of {self.logged}"]
        for what, numbers in self.wrong.items():
            if numbers:
                some = ",".join(map(str, numbers[:4])) + (",..." if len(numbers) > 4 else "")
                parts.append(f"wrong {what} in {len(numbers)} ({some})")
        return "; ".join(parts + [f"{what} falls inside a step" for what in self.absorbed])
