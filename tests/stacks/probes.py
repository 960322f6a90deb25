"""Makes memsets from every kind of Python frame, and prints what Python itself says of each stack.
A memset's size is its number. It runs on CPython 3.10 and later, with nothing installed."""

import asyncio
import atexit
import ctypes
import json
import signal
import sys
import threading
import time
import traceback
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")  # its calls release the GIL
cuda_with_gil = ctypes.PyDLL("libcuda.so.1")
device, context, memory = c_int(), c_void_p(), c_uint64()
expected, lock = [], threading.Lock()


def note(label):
    frames = traceback.walk_stack(sys._getframe(1))
    stack = [[frame.f_code.co_filename, line, frame.f_code.co_name] for frame, line in frames]
    with lock:
        expected.append([label, stack[::-1]])
        return c_size_t(len(expected))


def probe(label, library=cuda):
    assert library.cuMemsetD8_v2(memory, 0, note(label)) == 0


def generate():
    probe("generator")
    try:
        yield
    except KeyError:
        probe("thrown into")
    yield


def delegate():
    yield from generate()


async def task(depth):
    await asyncio.sleep(0)
    return await task(depth - 1) if depth else probe("coroutine")


def recurse(depth, label):
    return recurse(depth - 1, label) if depth else probe(label)


def through_c(depth):
    return list(map(through_c, [depth - 1])) if depth else probe("deep through C")


class Layer:
    def __init__(self):
        probe("constructor")

    def __call__(self):
        return [
            probe("comprehension")
            for _ in range(2)
            if self.size  # keeps this on several lines
        ]

    @property
    def size(self):
        probe("property")
        return 1

    def __del__(self):
        probe("destructor")


def compare(_a, _b):
    probe("callback")
    return 0


def sort_in_c():
    callback = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)(compare)
    ctypes.CDLL(None).qsort((c_int * 2)(), c_size_t(2), c_size_t(4), callback)


def work():
    cuda.cuCtxSetCurrent(context)
    for depth in range(10):
        recurse(depth, "thread")


def run_text(text, file):
    scope = {"probe": probe}
    exec(compile(text, file, "exec"), scope)
    scope.clear()


def generated():
    for turn in range(40):  # each differs in one thing, and takes the addresses of the last
        name, gap = f"f{(turn + 2) // 3}", "\n" * ((turn + 1) // 3 % 2)
        run_text(f"def {name}():\n{gap} probe('reused')\n{name}()", f"<{turn // 3}>")
    for gap in range(1, 9):  # long line tables that differ only in the middle
        middle = "\n" * (gap % 2) + "probe('edited')\n" + "\n" * (1 - gap % 2)
        run_text("x = 1\n" * 100 + middle + "x = 2\n" * 100, "edited.py")
    for name in ["größe", "層", "𠀀"]:
        run_text(f"def {name}(): probe('name')\n{name}()", f"/{name}/\udcff.py")
    run_text("x = 1\n" * 400 + "\n" * 5000 + "probe(\n" + "\n" * 300 + "'far')", "long.py")


def with_daemon():
    """The daemon makes one memset as Python runs, one as it ends, and then as many as it can."""
    began, ending, went_on = (threading.Event() for _ in range(3))

    def daemon():
        cuda.cuCtxSetCurrent(context)
        probe("running")
        began.set()
        ending.wait()
        probe("ending")
        went_on.set()
        while True:
            cuda.cuMemsetD8_v2(memory, 0, c_size_t(1000))

    atexit.register(lambda: (ending.set(), went_on.wait(), probe("main thread")))
    threading.Thread(target=daemon, daemon=True).start()
    began.wait()


def told_to_end():
    """A signal's handler ends the job just as the shim imports `atexit`."""

    class Finder:
        def find_spec(self, *_):
            signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
    del sys.modules["atexit"]
    sys.meta_path.insert(0, Finder())
    thread = threading.Thread(target=lambda: (cuda.cuCtxSetCurrent(context), probe("thread")))
    thread.start()
    thread.join()
    time.sleep(0.01)


def everything():
    probe("with the GIL", cuda_with_gil)
    for _ in range(30):  # long enough for the interpreter to specialise
        Layer()()
    generator = delegate()
    next(generator)
    generator.throw(KeyError())
    asyncio.run(task(3))
    recurse(200, "deep")
    recurse(700, "too deep")
    through_c(100)
    sort_in_c()
    generated()
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


assert cuda.cuInit(0) == cuda.cuDeviceGet(byref(device), 0) == 0
assert cuda.cuDevicePrimaryCtxRetain(byref(context), device) == cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemAlloc_v2(byref(memory), c_size_t(1 << 20)) == 0
{"everything": everything, "daemon": with_daemon, "signal": told_to_end}[sys.argv[1]]()
print(json.dumps(expected))
