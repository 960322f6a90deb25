"""The wheel. The binaries are inside the package, and a launcher puts the command on PATH."""

import base64
import hashlib
import stat
import zipfile
from pathlib import Path

from scripts.package import contents
from scripts.package.contents import ROOT, VERSION, File, below

NAME = f"gpushim-{VERSION}"
LAUNCHER = "_gpushim_launcher"


def metadata() -> File:
    fields = [
        "Metadata-Version: 2.1",
        "Name: gpushim",
        f"Version: {VERSION}",
        f"Summary: {contents.SUMMARY}",
        "Author: The gpushim authors",
        "License: MIT",
        "Classifier: Environment :: GPU :: NVIDIA CUDA",
        "Classifier: Operating System :: POSIX :: Linux",
        "Requires-Python: >=3.10",
        "Description-Content-Type: text/markdown",
    ]
    return File("\n".join(fields).encode() + b"\n\n" + (ROOT / "README.md").read_bytes())


def _record(files: dict[str, File], own_name: str) -> File:
    rows = []
    for name, file in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(file.data).digest()).rstrip(b"=")
        rows.append(f"{name},sha256={digest.decode()},{len(file.data)}\n")
    return File(f"{''.join(rows)}{own_name},,\n".encode())


def write(build: Path, path: Path) -> None:
    """The file's name gives its tag."""
    tag = path.stem.removeprefix(f"{NAME}-")
    kind = f"Wheel-Version: 1.0\nGenerator: gpushim\nRoot-Is-Purelib: false\nTag: {tag}\n"
    about = below("licenses", contents.licences()) | {
        "METADATA": metadata(),
        "WHEEL": File(kind.encode()),
        "entry_points.txt": File(f"[console_scripts]\ngpushim = {LAUNCHER}:main\n".encode()),
    }
    files = {
        f"{LAUNCHER}.py": File((ROOT / "scripts/package/launcher.py").read_bytes()),
        **contents.python_package(),
        **below("gpushim", contents.native(build, contents.MOVABLE_PREFIX)),
        **below(f"{NAME}.data/data", contents.manuals(build)),
        **below(f"{NAME}.dist-info", about),
    }
    record = f"{NAME}.dist-info/RECORD"
    files[record] = _record(files, record)
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, file in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | file.mode) << 16
            wheel.writestr(member, file.data, zipfile.ZIP_DEFLATED)
