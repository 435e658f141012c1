"""Counts, lists and users' names, as they go into messages and tables."""

import itertools
from collections.abc import Collection, Iterator, Sequence

_NAMES_LISTED = 3


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str]) -> str:
    """``a and b``, or ``a, b, c and 5 more``."""
    if len(names) > _NAMES_LISTED + 1:
        names = [*names[:_NAMES_LISTED], f"{len(names) - _NAMES_LISTED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def choices(names: Collection[str], most: int = 12) -> str:
    """What a user may choose from: ``a, b, …``."""
    return ", ".join(itertools.islice(names, most)) + ", …" * (len(names) > most)


def numbered(name: str) -> Iterator[str]:
    """``name``, ``name-2``, ``name-3`` and so on, to find one that is free."""
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


def printable(text: str) -> str:
    """Without the characters that steer a terminal or break a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)
