"""What the built files ask of the machine that they run on."""

import re
import subprocess

from tests.paths import BUILD

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")

# Old functions that a newer glibc gives a new version, because they moved into libc.so or are
# reached under a new name. Built on glibc 2.28, the same source uses the old ones.
OLDER_THAN_THEIR_VERSION = re.compile(
    r"dl(m?open|close|sym|vsym|addr1?|info|error)|[fl]?stat(at)?(64)?|sem_(init|post|wait|timedwait)"
    r"|_*pthread_(?!\w*clock(wait|lock|join)|attr_\w+sigmask)\w+|__isoc23_\w+|__libc_start_main"
)


def readelf(option, name):
    return subprocess.check_output(["readelf", "-W", option, BUILD / name], text=True, timeout=60)


def needed(name):
    libraries = re.findall(r"\(NEEDED\).*\[(.*)\]", readelf("-d", name))
    assert "libc.so.6" in libraries
    return libraries


def test_the_shim_loads_only_glibc():
    assert [name for name in needed("libgpushim.so") if not GLIBC.fullmatch(name)] == []


def test_the_shim_leaves_no_symbol_for_other_libraries():
    symbols = re.findall(r" GLOBAL +\w+ +UND (\S+)", readelf("--dyn-syms", "libgpushim.so"))
    assert symbols
    assert [symbol for symbol in symbols if "@GLIBC_" not in symbol] == []


def test_the_shim_calls_nothing_newer_than_glibc_2_28():
    symbols = re.findall(r"UND (\w+)@GLIBC_2\.(\d+)", readelf("--dyn-syms", "libgpushim.so"))
    assert symbols
    late = [name for name, minor in symbols if int(minor) > 28]
    assert [name for name in late if not OLDER_THAN_THEIR_VERSION.fullmatch(name)] == []


def test_the_command_links_no_cuda_library():
    assert [name for name in needed("gpushim") if re.match(r"lib(cu|nv|nccl)", name)] == []
    assert re.findall(r"UND ((?:cu[A-Z]|cuda|cupti|nvml)\w+)", readelf("-s", "gpushim")) == []
