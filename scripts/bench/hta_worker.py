"""Runs HolisticTraceAnalysis's load and temporal breakdown on one file, in its own environment."""

import importlib
import json
import resource
import sys
import time
from pathlib import Path


def main(path: Path) -> None:
    hta = importlib.import_module("hta.trace_analysis")
    imported_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    analysis = hta.TraceAnalysis(trace_files={0: str(path)}, trace_dir=str(path.parent))
    breakdown = analysis.get_temporal_breakdown(visualize=False)
    answer = {
        "wall_s": time.perf_counter() - wall_s,
        "cpu_s": time.process_time() - cpu_s,
        "imported_bytes": imported_bytes,
        "compute_us": float(breakdown["compute_time(us)"].iloc[0]),
    }
    print(json.dumps(answer))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
