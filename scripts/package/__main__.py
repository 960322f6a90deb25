"""What the Makefile's install, uninstall, dist and wheel run, once the binaries are built."""

import argparse
import os
import sys
from pathlib import Path

from scripts.package import contents, prefix, wheel


def absolute(text: str) -> str:
    if not (path := os.path.expanduser(text)).startswith("/"):
        sys.exit(f"error: PREFIX must be an absolute path, and '{text}' is not")
    return os.path.normpath(path)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts.package")
    actions = parser.add_subparsers(dest="action", required=True)
    install, uninstall, archive, whl = map(
        actions.add_parser, ["install", "uninstall", "archive", "wheel"]
    )
    for action in (install, archive, whl):
        action.add_argument("build", type=Path)
    for action in (archive, whl):
        action.add_argument("output", type=Path)
    for action in (install, uninstall):
        action.add_argument("--prefix", type=absolute, required=True)
        action.add_argument("--destdir", type=os.path.expanduser, default="")
    install.add_argument("--python-dir", type=os.path.expanduser, default="")
    return parser.parse_args()


def main() -> None:
    given = parse()
    if given.action == "install":
        prefix.install(given.build, given.destdir, given.prefix, given.python_dir)
    elif given.action == "uninstall":
        prefix.uninstall(given.destdir, given.prefix)
    elif given.action == "wheel":
        wheel.write(given.build, given.output)
    else:
        tree = contents.prefix_tree(given.build, contents.MOVABLE_PREFIX, prefix.OWN_PYTHON_DIR)
        contents.write_tar(given.output, wheel.NAME, tree)


if __name__ == "__main__":
    try:
        main()
    except PermissionError as error:
        sys.exit(f"error: {error}; without root, try PREFIX=$HOME/.local")
    except OSError as error:
        sys.exit(f"error: {error}")
