"""Loops whose steps are known to be found wrongly, each with the reason. They still run, and stand
in the table as known misses. A loop that crashes or draws a warning fails all the same."""

KNOWN_MISSES = {
    "gpt2-sampling": "recurrence finds 31 of its 35 steps, and cuts them in the wrong place",
    "whole-graph": "in some runs the first replay lacks the host's work before its first CUDA call",
}
