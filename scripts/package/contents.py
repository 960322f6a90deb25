"""What is installed, as files by their relative names. Each way of installing arranges these."""

import io
import os
import re
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

from scripts.package import completion, help_text, man_page

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r'GPUSHIM_VERSION "(.*)"', (ROOT / "trace/common/version.h").read_text())[0]
SUMMARY = "A GPU profiler that any CUDA job can carry all the time"
COMMAND, SHIM = "bin/gpushim", "lib/libgpushim.so"
MOVABLE_PREFIX = "${pcfiledir}/../.."


@dataclass(frozen=True)
class File:
    data: bytes
    mode: int = 0o644


@dataclass(frozen=True)
class Link:
    target: str


def below(folder: str, files: dict[str, File]) -> dict[str, File]:
    return {f"{folder}/{name}": file for name, file in files.items()}


def folder_files(folder: Path) -> dict[str, File]:
    return {
        str(path.relative_to(folder)): File(path.read_bytes(), 0o644 | path.stat().st_mode & 0o111)
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _pkg_config(prefix: str) -> str:
    escaped = re.sub(r"""([ #"'\\])""", r"\\\1", prefix)
    return (
        f"prefix={escaped}\nincludedir=${{prefix}}/include\nshim=${{prefix}}/{SHIM}\n\n"
        "Name: gpushim\nDescription: Marks for the gpushim GPU profiler; there is nothing to link\n"
        f"Version: {VERSION}\nCflags: -I${{includedir}}\nLibs:\n"
    )


def native(build: Path, prefix: str) -> dict[str, File]:
    return {
        COMMAND: File((build / "gpushim").read_bytes(), 0o755),
        SHIM: File((build / "libgpushim.so").read_bytes(), 0o755),
        "include/gpushim.h": File((ROOT / "preload/gpushim.h").read_bytes()),
        "lib/pkgconfig/gpushim.pc": File(_pkg_config(prefix).encode()),
    }


def licences() -> dict[str, File]:
    paths = [ROOT / "LICENSE", ROOT / "scripts/package/NOTICE"]
    return {path.name: File(path.read_bytes()) for path in paths}


def manuals(build: Path) -> dict[str, File]:
    manual = help_text.read(build / "gpushim")
    pages = {"README.md": File((ROOT / "README.md").read_bytes())}
    pages |= below("docs", folder_files(ROOT / "docs")) | licences()
    return below("share/doc/gpushim", pages) | {
        "share/man/man1/gpushim.1": File(man_page.render(manual, VERSION).encode()),
        "share/bash-completion/completions/gpushim": File(completion.render(manual).encode()),
    }


def python_package() -> dict[str, File]:
    return below("gpushim", folder_files(ROOT / "scripts/python/gpushim"))


def prefix_tree(build: Path, prefix: str, python_dir: str) -> dict[str, File | Link]:
    """The package has links where a wheel has the binaries, so it finds them whatever PATH is."""
    tree: dict[str, File | Link] = {**native(build, prefix), **manuals(build)}
    tree |= below(python_dir, python_package())
    for name in (COMMAND, SHIM):
        link = f"{python_dir}/gpushim/{name}"
        real = [os.path.realpath(Path(prefix, end)) for end in (name, os.path.dirname(link))]
        tree[link] = Link(os.path.relpath(*real))
    return tree


def write_tar(path: Path, top: str, tree: dict[str, File | Link]) -> None:
    now = int(time.time())
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as tar:
        for name, entry in sorted(tree.items()):
            member = tarfile.TarInfo(f"{top}/{name}")
            member.mtime = now
            if isinstance(entry, Link):
                member.type, member.linkname = tarfile.SYMTYPE, entry.target
                tar.addfile(member)
            else:
                member.mode, member.size = entry.mode, len(entry.data)
                tar.addfile(member, io.BytesIO(entry.data))
