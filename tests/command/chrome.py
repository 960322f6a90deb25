"""Made-up traces in torch.profiler's dialect of Chrome's format."""

import json

BASE = 1_700_000_000_000_000_000
PID, ENGINE = 4242, 4250


def event(category, name, ts, dur=None, pid=PID, tid=PID, **args):
    """A keyword's underscores stand for spaces, unless it ends in one."""
    spelled = {k[:-1] if k.endswith("_") else k.replace("_", " "): v for k, v in args.items()}
    timing = {"ph": "i"} if dur is None else {"ph": "X", "dur": dur}
    where = {"pid": pid, "tid": tid, "ts": ts}
    return {"cat": category, "name": name, **where, **timing, "args": spelled}


def kernel(name, ts, dur, link=0, stream=7, **args):
    return event("kernel", name, ts, dur, 0, stream, stream=stream, correlation=link, **args)


def call(name, ts, link, dur=2, **fields):
    return event("cuda_runtime", name, ts, dur, correlation=link, **fields)


def launch(name, called, ts, dur, link, tid=PID, **args):
    return [call("cudaLaunchKernel", called, link, tid=tid), kernel(name, ts, dur, link, **args)]


def copy(called, ts, dur, link, name="Memcpy HtoD (Pageable -> Device)"):
    work = event("gpu_memcpy", name, ts, dur, 0, 7, correlation=link, bytes=4096)
    return [call("cudaMemcpyAsync", called, link), work]


def named(what, name, pid, tid=0):
    return {"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name}}


def memory(ts, change, total):
    sizes = {"Bytes": change, "Total_Allocated": total, "Total_Reserved": 1 << 21}
    place = {"Addr": 1 << 40, "Device_Type": 1, "Device_Id": 0}
    return event("cpu_instant_event", "[memory]", ts, **sizes, **place)


def training_step(number):
    at, link = 1000 * (number + 1), 10 * (number + 1)
    inputs = {"Input_Dims": [[4, 8], [8, 2], []], "Input_type": ["float", "c10::Half", "Scalar"]}
    shape = {"grid": [8, 2, 1], "block": [128, 1, 1], "registers_per_thread": 40}
    node = {"tid": ENGINE, "Sequence_number": number, "Fwd_thread_id": 1}
    return [
        event("user_annotation", f"ProfilerStep#{number}", at, 900),
        event("gpu_user_annotation", f"ProfilerStep#{number}", at, 950, 0, 7),
        event("python_function", "train.py(12): größe_𝛼", at + 1, 300),
        event("python_function", "nn.Module: Linear_0", at + 2, 200),
        event("cpu_op", "aten::mm", at + 10, 50, Sequence_number=number, **inputs),
        memory(at + 12, 512, 1536),
        *launch("gemm<字>", at + 20, at + 30.001, 100.125, link, shared_memory=2048, **shape),
        {"ph": "s", "cat": "ac2g", "name": "ac2g", "id": link, "pid": PID, "ts": at + 20},
        *copy(at + 310, at + 320, 7.5, link + 1),
        event("cpu_op", "autograd::engine::evaluate_function: MmBackward0", at + 400, 90, **node),
        event("cpu_op", "MmBackward0", at + 401, 80, **node),
        *launch("gemm_grad", at + 410, at + 420, 200, link + 2, ENGINE),
        memory(at + 700, -512, 1024),
        call("cudaStreamSynchronize", at + 710, link + 3, 40),
    ]


def training(rank=3):
    """Three steps, each with kernels of 100,125 and 200,000 ns and a copy of 7,500 ns."""
    return {
        "schemaVersion": 1,
        "deviceProperties": [{"id": 0, "name": "Test GPU", "numSms": 132}],
        "distributedInfo": {"rank": rank, "world_size": 4},
        "baseTimeNanoseconds": BASE,
        "traceEvents": [
            *(each for number in range(3) for each in training_step(number)),
            named("process", "python3", PID),
        ],
    }


def save(folder, content, name="trace.json"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path
