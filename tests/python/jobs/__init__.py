"""Jobs that check the package from inside. Each `check_*` function is a test of its own."""

import contextlib
import json
import sys
import traceback
import warnings


def run_checks(namespace):
    """All of them, or those that the arguments name. A check may return a figure."""
    results = {}
    for name in sys.argv[1:] or [name for name in namespace if name.startswith("check_")]:
        try:
            with warned() as unexpected:
                figure = namespace[name]()
            results[name] = {"figure": figure, "failure": "; ".join(unexpected)}
        except Exception as error:
            results[name] = {"figure": str(error)[:200], "failure": traceback.format_exc()}
    print("RESULT", json.dumps(results))


@contextlib.contextmanager
def warned():
    """Gives a list, which holds the package's warnings once the block has ended."""
    messages = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield messages
    messages += [str(each.message) for each in caught if str(each.message).startswith("gpushim")]


@contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__} was raised")


def same(found, expected):
    assert found == expected, f"{found!r}, not {expected!r}"
