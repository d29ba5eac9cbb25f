"""Relief from Python's garbage collector while many lasting objects are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

NEVER = 2**30


@contextmanager
def without_full_collections() -> Iterator[None]:
    """Each full collection scans all that torch has loaded, for 0.2 s. Young cycles are still freed."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, NEVER)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)
