"""Runs one loop, and writes its log to log.json in the current folder."""

import argparse
import importlib

from tests.gpu.loops.log import Log


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="MODULE:FUNCTION, as in catalog.py")
    parser.add_argument("--device", default="cuda", help="cpu tries a loop out without a GPU")
    options = parser.parse_args()
    module, function = options.target.split(":")
    log = Log()
    getattr(importlib.import_module(f"tests.gpu.loops.{module}"), function)(log, options.device)
    log.write("log.json")


if __name__ == "__main__":
    main()
