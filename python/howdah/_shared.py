"""What a program shares with its functions."""

from collections import defaultdict
from operator import index
from typing import Generic, TypeVar

T = TypeVar("T")

# In a worker, those of the task at hand. In the user's program, those of all actions so far.
totals: defaultdict[str, int] = defaultdict(int)


class Counter:
    """A whole number that functions add to. `counter` makes one."""

    __module__ = "howdah"

    def __init__(self, name: str) -> None:
        self.name = name

    def add(self, n: int = 1) -> None:
        """Adds `n`. What a failed attempt added does not count."""
        totals[self.name] += index(n)

    @property
    def value(self) -> int:
        """In your program: the sum from all actions that have succeeded."""
        return totals.get(self.name, 0)

    def __repr__(self) -> str:
        return f"<counter {self.name}: {self.value}>"


class Broadcast(Generic[T]):
    """Holds a `value` that each worker gets once. `broadcast` makes one."""

    __module__ = "howdah"

    def __init__(self, value: T) -> None:
        self.value = value


def counter(name: str) -> Counter:
    """The counter called `name`. It works inside functions and outside them."""
    if not isinstance(name, str):
        raise TypeError(f"a counter's name is a str, not {type(name).__name__}")
    return Counter(name)


def broadcast(value: T) -> Broadcast[T]:
    """Wraps a large value, such as a table to look things up in. Functions read it as `.value`."""
    return Broadcast(value)
