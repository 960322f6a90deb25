"""A job that has windows and no children, and says what it sees of any for each line that
comes on standard input."""

import ctypes
import os
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36

if "subreaper" in sys.argv:
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) == 0
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.set_inheritable(os.open(__file__, os.O_RDONLY), True)

cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
print("pid", os.getpid(), flush=True)

while sys.stdin.readline():
    try:
        os.waitpid(-1, os.WNOHANG)
        print("waitable 1")
    except ChildProcessError:
        print("waitable 0")
    print("signalled", int(signal.SIGCHLD in signal.sigpending()))
    print("looked", flush=True)
