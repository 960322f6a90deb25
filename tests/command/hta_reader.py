"""hta_reader.py FOLDER...: what HolisticTraceAnalysis finds in each. It runs in HTA's Python."""

import importlib
import json
import sys


def read(folder):
    analysis = importlib.import_module("hta.trace_analysis").TraceAnalysis(trace_dir=folder)
    times = analysis.get_temporal_breakdown(visualize=False).set_index("rank")
    ranks = list(map(int, times.index))
    launches = analysis.get_cuda_kernel_launch_stats(ranks=ranks, visualize=False)
    names = analysis.t.symbol_table.get_sym_table()
    found = {}
    for rank in ranks:
        events = analysis.t.get_trace(rank)
        kernels = events[events["cat"] == names.index("kernel")]
        span, idle = times.at[rank, "kernel_time(us)"], times.at[rank, "idle_time(us)"]
        found[rank] = {
            "kernels": len(kernels),
            "kernel_ns": round(kernels["dur"].sum() * 1000),
            "span_ns": round(span * 1000),
            "busy_ns": round((span - idle) * 1000),
            "steps": sorted(map(int, set(kernels["iteration"]))),
            "launches": len(launches[rank]),
        }
    return found


if __name__ == "__main__":
    print(json.dumps(list(map(read, sys.argv[1:]))))
