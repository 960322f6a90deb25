"""preload/embedding.h and gpushim.h, for the jobs here, with the shim preloaded or not."""

import ctypes
import json
import os

from tests.paths import BUILD

OK, FAILED, BUSY, INCOMPLETE, NO_CUDA = range(5)


class Shim:
    def __init__(self, path=BUILD / "libgpushim.so"):
        self.library = ctypes.CDLL(None if os.environ.get("LD_PRELOAD") else str(path))
        self.library.gpushim_why.restype = ctypes.c_char_p
        self.library.gpushim_trace_path.restype = ctypes.c_char_p
        self.library.gpushim_tracing_flag.restype = ctypes.POINTER(ctypes.c_uint)
        self.embedding = self.outcome(self.embed(os.environ["GPUSHIM_DIR"].encode()))

    def __getattr__(self, name):
        return getattr(self.library, "gpushim_" + name)

    def outcome(self, status):
        return [status, self.why().decode() if status else ""]

    def open(self, label, record=None):
        return self.outcome(self.open_window(label.encode(), record and record.encode()))

    def close(self):
        return self.outcome(self.close_window())

    def around(self, label, work, record=None):
        """How the opening went, or if that went well the closing."""
        opened = self.open(label, record)
        work()
        return opened if opened[0] else self.close()


def say(**results):
    print("RESULT", json.dumps(results), flush=True)
