"""`make install` and `make uninstall`. A list of the files is kept, so that just those go again."""

import os
import shutil
import site
from pathlib import Path

from scripts.package import contents

LIST = "share/gpushim/installed.txt"
OWN_PYTHON_DIR = "lib/python"


def _staged(destdir: str, prefix: str, name: str) -> Path:
    return Path(destdir + os.path.normpath(os.path.join(prefix, name)))


def _searched_python_dir(prefix: str) -> str | None:
    """Where under the prefix this Python already looks, if it does."""
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    names = (os.path.relpath(folder, prefix) for folder in folders)
    return next((name for name in names if name.startswith(("lib/", "lib64/"))), None)


def _listed(destdir: str, prefix: str) -> list[str]:
    path = _staged(destdir, prefix, LIST)
    return path.read_text().splitlines() if path.exists() else []


def _write(path: Path, entry: contents.File | contents.Link) -> None:
    """By renaming: a job that has the old shim mapped would crash if it were overwritten."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name}.new")
    try:
        if isinstance(entry, contents.Link):
            new.symlink_to(entry.target)
        else:
            new.write_bytes(entry.data)
            new.chmod(entry.mode)
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


def _remove(destdir: str, prefix: str, names: list[str]) -> None:
    for name in names:
        path = _staged(destdir, prefix, name)
        path.unlink(missing_ok=True)
        own = Path(name).parent.parts[::-1]
        if "gpushim" not in own:
            continue
        shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
        for folder in path.parents[: own.index("gpushim") + 1]:
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()


def install(build: Path, destdir: str, prefix: str, python_dir: str) -> None:
    searched = _searched_python_dir(prefix)
    python_dir = os.path.relpath(Path(prefix, python_dir or searched or OWN_PYTHON_DIR), prefix)
    tree = contents.prefix_tree(build, prefix, python_dir)
    os.umask(0o022)
    _remove(destdir, prefix, [name for name in _listed(destdir, prefix) if name not in tree])
    names = "".join(f"{name}\n" for name in tree)
    for name, entry in {LIST: contents.File(names.encode()), **tree}.items():
        _write(_staged(destdir, prefix, name), entry)
    print(f"Installed gpushim {contents.VERSION} in {destdir}{prefix}")
    if python_dir != searched:
        print(f"For `import gpushim`, put {_staged('', prefix, python_dir)} on PYTHONPATH")


def uninstall(destdir: str, prefix: str) -> None:
    names = _listed(destdir, prefix)
    if not names:
        raise FileNotFoundError(f"nothing is installed in {destdir}{prefix}: it has no {LIST}")
    _remove(destdir, prefix, [*names, LIST])
    print(f"Removed gpushim from {destdir}{prefix}")
