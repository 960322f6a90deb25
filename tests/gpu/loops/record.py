"""Records loops side by side under the shim, into a .tar.gz of NAME/{trace, log.json, stderr}.

python3 -m tests.gpu.loops.record OUT.tar.gz tuned     a set; names of single loops work too
"""

import argparse
import sys
import tarfile
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.gpu.harness import Jobs
from tests.gpu.loops.catalog import LOOPS, SETS, VARIABLES, command


def record(jobs, name, capture):
    began = time.monotonic()
    try:
        jobs.shimmed(command(name), name, VARIABLES, capture=capture).wait()
    except (pytest.fail.Exception, OSError) as error:
        print(f"{name}: FAILED: {error}", flush=True)
        return False
    print(f"{name}: recorded in {time.monotonic() - began:.0f} s", flush=True)
    return True


def pack(tar, folder):
    for path in sorted(folder.glob("gpushim-out/*.gpushim")):
        tar.add(path, f"{folder.name}/{path.name}")
    for source, name in (("log.json", "log.json"), ("stderr.log", "stderr")):
        if (folder / source).exists():
            tar.add(folder / source, f"{folder.name}/{name}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archive")
    parser.add_argument("loops", nargs="+", choices=[*SETS, *LOOPS], metavar="SET_OR_LOOP")
    parser.add_argument("--capture", default="all", help="the value of GPUSHIM_CAPTURE")
    options = parser.parse_args()
    names = list(dict.fromkeys(name for word in options.loops for name in SETS.get(word, [word])))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(names)) as pool:
        jobs = Jobs(Path(folder))
        recorded = list(pool.map(lambda name: record(jobs, name, options.capture), names))
        with tarfile.open(options.archive, "w:gz", compresslevel=3) as tar:
            for name in names:
                pack(tar, Path(folder, name))
    print(f"{sum(recorded)} of {len(names)} loops are whole in {options.archive}")
    return 0 if all(recorded) else 1


if __name__ == "__main__":
    sys.exit(main())
