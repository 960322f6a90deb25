"""What pip puts on PATH as `gpushim`. It becomes the real command, without importing the package.

`gpushim run` becomes the job in turn, so what Python changed as it started is first undone.
"""

import contextlib
import os
import signal
import sys


def _first_environment() -> dict[bytes, bytes]:
    """Python sets LC_CTYPE where the locale is C."""
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        entries = (entry.partition(b"=") for entry in file.read().split(b"\0"))
        return {name: value for name, equals, value in entries if name and equals}
    return dict(os.environb)


def main() -> None:
    command = os.path.join(os.path.dirname(__file__), "gpushim", "bin", "gpushim")
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execve(command, [command, *sys.argv[1:]], _first_environment())
    except OSError as error:
        print(f"gpushim: error: cannot run {command}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
