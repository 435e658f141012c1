"""Phrases and names that messages and outputs share."""

from collections.abc import Collection, Iterator
from itertools import count, islice


def counted(number: int, noun: str) -> str:
    """``1 setup``, ``2 setups``."""
    return f"{number} {noun}{'s' * (number != 1)}"


def some_of(names: Collection[str], most: int = 12) -> str:
    """The first of what may be too many to list."""
    return ", ".join(islice(names, most)) + ", …" * (len(names) > most)


def numbered(name: str) -> Iterator[str]:
    """``name``, ``name-2``, ``name-3`` and so on, to find one that is free."""
    yield name
    yield from (f"{name}-{number}" for number in count(2))
