"""Framework jobs for the GPU tests. Each prints its results as lines of `RESULT {json}`."""

import json
import os


def print_result(**values):
    # One write, so that the lines of workers which share a file stay whole.
    os.write(1, f"RESULT {json.dumps(values)}\n".encode())
