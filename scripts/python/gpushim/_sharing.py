"""torch.profiler keeps CUPTI for good unless the shim sees its first use. So the shim is loaded as
soon as both this package and PyTorch have been imported, in either order."""

import sys

# Not later: a finder runs under the lock of all imports, where another import could deadlock.
from ._native import preloaded, watch_profilers

# PyTorch imports it itself, after its libraries are loaded.
_SIGN = "torch.profiler"


class _Onlooker:
    """A finder that finds nothing. It stays, since the list is being walked when it is called."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == _SIGN:
            watch_profilers()


def prepare() -> None:
    if _SIGN in sys.modules:
        watch_profilers()
    elif not preloaded():
        sys.meta_path.insert(0, _Onlooker())
