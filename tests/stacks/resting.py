"""Threads at rest, which say where they are, and threads that make and drop frames and threads."""

import ctypes
import json
import sys
import threading
import time
import traceback

cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
never = threading.Event()


def größe():
    yield never.wait()


def nest(depth):
    return nest(depth - 1) if depth else next(größe())


def churn():
    while True:
        code = compile("def f(n): return n and f(n - 1)\nf(200)", "made.py", "exec")
        thread = threading.Thread(target=exec, args=(code, {}))
        thread.start()
        thread.join()


resting = [threading.Thread(target=nest, args=(depth,), daemon=True) for depth in (3, 400)]
for each in resting:
    each.start()
while any(sys._current_frames()[each.ident].f_code.co_name != "wait" for each in resting):
    time.sleep(0.01)
time.sleep(0.05)
stacks = {
    each.native_id: [
        f"{frame.f_code.co_filename.rpartition('/')[2]}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_stack(sys._current_frames()[each.ident])
    ]
    for each in resting
}
print(json.dumps(stacks), "ready", sep="\n", flush=True)
threading.Thread(target=churn, daemon=True).start()
sys.stdin.readline()
