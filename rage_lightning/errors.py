"""Failures that are reported in one message, without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """A file, option or object that cannot be used. The message names it and the remedy."""


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Items for a message, cut short when there are many."""
    names = [str(item) for item in items]
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


class TooLargeError(InputError):
    """The job would not fit in memory."""
