"""Uses the driver alone. Its argument names the function to run."""

import ctypes
import os
import shutil
import sys
import threading
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p

from tests.embedding.shim import Shim, say
from tests.paths import BUILD
from tests.timing.jobs import spinner
from tests.timing.jobs.spinner import call, handle


class Gpu:
    def __init__(self):
        self.context, self.memory = spinner.start(), c_uint64()
        spinner.kernel("spin")
        call("cuMemAlloc_v2", byref(self.memory), c_size_t(4096))
        self.stream = handle("cuStreamCreate", 0)

    def launch(self, count=1, time_ns=10_000):
        for _ in range(count):
            spinner.spin("spin", time_ns, self.stream.value)

    def upload(self):
        call("cuMemcpyHtoD_v2", self.memory, bytes(64), c_size_t(64))

    def capture(self, work):
        graph = c_void_p()
        call("cuStreamBeginCapture_v2", self.stream, 0)
        work()
        call("cuStreamEndCapture", self.stream, byref(graph))
        ready = handle("cuGraphInstantiateWithFlags", graph, c_uint64(0))
        return lambda: call("cuGraphLaunch", ready, self.stream)


def leave_at_once(**results):
    """What is in the file then was there when the last call returned."""
    say(**results)
    ctypes.CDLL("libc.so.6").kill(os.getpid(), 9)


def windows():
    gpu = Gpu()
    old_graph = gpu.capture(lambda: gpu.launch(2))
    gpu.launch(5)
    shim = Shim()

    def on_thread():
        call("cuCtxSetCurrent", gpu.context)
        shim.push(b"other thread")
        gpu.launch(3)
        shim.pop()

    def steps():
        for _ in range(2):
            shim.push(b"scope")
            gpu.launch(2)
            call("cuMemsetD32Async", gpu.memory, 0, c_size_t(100), gpu.stream)
            gpu.upload()
            thread = threading.Thread(target=on_thread)
            thread.start()
            thread.join()
            shim.pop()
            shim.step()

    def graphs():
        old_graph()
        gpu.capture(lambda: gpu.launch(4))()

    def nested():
        gpu.launch()
        outcomes.append(shim.around("inner", lambda: gpu.launch(2)))
        shim.step()

    outcomes = [shim.around("first", steps)]
    gpu.launch(7)
    time.sleep(0.4)  # CUPTI is switched off
    gpu.launch(7)
    for label, work in ("second", steps), ("graphs", graphs), ("outer", nested):
        outcomes.append(shim.around(label, work))
    outcomes.append(shim.around("slow", lambda: gpu.launch(1, 50_000_000)))
    leave_at_once(outcomes=outcomes, path=shim.trace_path().decode(), flag=shim.tracing_flag()[0])


def found_steps():
    """A window with no gpushim_step in it, and then one with, in a job whose steps are found."""
    gpu, shim = Gpu(), Shim()

    def laps(count):
        for _ in range(count):
            gpu.upload()
            gpu.launch(3)
            call("cuCtxSynchronize")

    def long_steps():
        for _ in range(2):
            laps(4)
            shim.step()

    laps(40)
    time.sleep(0.6)  # idle for so long, it is searched for steps
    shim.flush()
    shim.flush()
    unmarked = shim.around("unmarked", lambda: laps(5))
    laps(40)
    gpu.launch(2)
    say(outcomes=[unmarked, shim.around("marked", long_steps)])


def before_cuda():
    shim = Shim()
    unused = shim.around("unused", lambda: None)

    def work():
        Gpu().launch(3)
        shim.step()

    say(unused=unused, used=shim.around("used", work))


def misuse():
    shim = Shim()

    def everything():
        for name in [
            "pop",
            "stop",
            "flush",
            "step",
            "start",
            "start",
            "flush",
            "step",
            "stop",
            "stop",
            "pop",
        ]:
            getattr(shim, name)()
        shim.push(None)
        shim.pop()

    everything()
    gpu = Gpu()
    refusals = [shim.close(), shim.open("x" * 65), shim.open("bad", "+nothing")]
    threads = [threading.Thread(target=everything) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    shim.stop()
    shim.open("forking")
    if not (child := os.fork()):
        everything()
        os._exit(0 if "forked" in shim.open("child")[1] and "forked" in shim.close()[1] else 1)
    gpu.launch(2)
    say(refusals=refusals, child=os.waitpid(child, 0)[1], closed=shim.close())


def start_and_flush():
    gpu, shim = Gpu(), Shim()
    gpu.launch(5)
    shim.start()
    gpu.launch(3)
    shim.stop()
    gpu.launch(5)
    shim.start()
    gpu.launch(1, 30_000_000)
    shim.flush()
    leave_at_once()


def example():
    launch = ctypes.CFUNCTYPE(None)(Gpu().launch)
    ctypes.CDLL("./example.so").train(launch, launch)
    say()


def in_capture():
    gpu, shim, outcomes = Gpu(), Shim(), []
    replay = gpu.capture(lambda: outcomes.append(shim.around("refused", gpu.launch)))
    say(outcomes=[*outcomes, shim.around("replay", replay)])


def two_copies():
    gpu, first = Gpu(), Shim()
    second = Shim(shutil.copy(BUILD / "libgpushim.so", os.getcwd()))
    say(
        embedding=second.embedding,
        second=second.around("second", gpu.launch),
        first=first.around("first", gpu.launch),
    )


def unseen_profiler():
    gpu, cupti = Gpu(), ctypes.CDLL("libcupti.so.13")
    callback = ctypes.CFUNCTYPE(None)(lambda: None)
    assert cupti.cuptiSubscribe(byref(c_void_p()), callback, None) == 0
    say(outcome=Shim().around("refused", gpu.launch))


def resting():
    gpu, shim = Gpu(), Shim()
    threads = len(os.listdir("/proc/self/task"))
    files = os.path.exists(os.environ["GPUSHIM_DIR"])
    shim.around("only", gpu.launch)
    time.sleep(0.3)
    gpu.launch(1, 400_000_000)
    call("cuCtxSynchronize")
    say(threads=threads, files=files, invited="NVTX_INJECTION64_PATH" in environment())


def environment():
    return os.popen("env").read()


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def many():
    gpu, shim, outcomes, sizes, times = Gpu(), Shim(), set(), [], []
    for number in range(200):
        start = time.perf_counter()
        outcomes.add(shim.around(f"w{number}", lambda: gpu.launch(30), "gpu,api")[1])
        times.append(time.perf_counter() - start)
        sizes.append(resident_bytes())
    say(outcomes=sorted(outcomes), growth_bytes=sizes[-1] - sizes[20], times=times)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
