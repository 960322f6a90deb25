"""What all tests share: a clean environment, sanitiser options, and the closing count."""

import os
import signal
from pathlib import Path

# A status that neither the command nor any job uses, so that no test mistakes a finding for it.
SANITIZER_OPTIONS = {
    # GCC 12's ASan takes a loaded library's thread-local block, such as libdw's, for one with an
    # old glibc's header if it lies 16 bytes into a page. The leak check then crashes on its bounds.
    "ASAN_OPTIONS": "exitcode=99:intercept_tls_get_addr=0",
    "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
    "TSAN_OPTIONS": "exitcode=99",
}


def pytest_addoption(parser):
    parser.addoption("--count-file", help="also write the closing count to this file")


def pytest_configure():
    for name in [name for name in os.environ if name.startswith("GPUSHIM_")]:
        del os.environ[name]
    os.environ.update(SANITIZER_OPTIONS)
    # Under `&` or nohup these are ignored, which the programs under test would inherit.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_unconfigure(config):
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or hasattr(config, "workerinput"):
        return

    def count(*outcomes):
        return sum(len(terminal.stats.get(outcome, [])) for outcome in outcomes)

    line = f"{count('passed')} passed, {count('failed', 'error')} failed"
    if skipped := count("skipped", "xfailed"):
        line += f", {skipped} skipped"
    terminal.write_line(line)
    if path := config.getoption("--count-file"):
        Path(path).write_text(line + "\n")
