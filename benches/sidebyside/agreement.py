"""Checks that two outputs hold the same bytes, and defines the few differences allowed."""

import filecmp
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, repeat, zip_longest
from pathlib import Path

from .workspace import Command, Failure, call, files_under

BLANK = re.compile(rb"[ \t\r\n\f]")

Lines = Iterator[bytes]
View = Callable[[Lines], Lines]
"""What is compared of an output's lines."""


@dataclass(frozen=True)
class Output:
    author: str
    path: Path
    view: View
    reader: Command | None = None

    def files(self) -> list[Path]:
        if self.path.is_dir() and not (self.path / "_SUCCESS").exists():
            raise Failure(f"{self.author} left no _SUCCESS")
        files = sorted(self.path.glob("part-*")) if self.path.is_dir() else [self.path]
        if not any(path.stat().st_size for path in files):
            raise Failure(f"{self.author} wrote nothing")
        return files

    def lines(self) -> Lines:
        files = self.files()
        if self.reader:
            yield call(*self.reader, *files).encode()
            return
        for path in files:
            with path.open("rb") as file:
                yield from file


def _are_copies(ones: list[Path], others: list[Path]) -> bool:
    pairs = zip(ones, others)
    return len(ones) == len(others) and all(filecmp.cmp(one, other, shallow=False) for one, other in pairs)


def require_same(first: Output, second: Output) -> None:
    # Comparing lines takes longer than many of the jobs that wrote them.
    if first.view is second.view and _are_copies(first.files(), second.files()):
        return
    pairs = zip_longest(first.view(first.lines()), second.view(second.lines()))
    for number, (one, other) in enumerate(pairs, start=1):
        if one != other:
            raise Failure(
                f"outputs disagree at line {number}\n"
                f"{first.author}: {_quote(one)}\n{second.author}: {_quote(other)}"
            )


def _quote(line: bytes | None) -> str:
    return "the end of the output" if line is None else repr(line[:200])


def exact(lines: Lines) -> Lines:
    return lines


def with_trailing_tab(lines: Lines) -> Lines:
    """A shell's output as streaming writes it: a line with no tab is a key and an empty value."""
    return (line if b"\t" in line else line.replace(b"\n", b"\t\n") for line in lines)


def in_any_order(lines: Lines) -> Lines:
    yield b"lines whose hashes sum to %d" % sum(map(hash, lines))


def seams(folder: Path) -> tuple[View, View]:
    """Views of the word counts of a folder's files, apart and joined, under which they agree.

    Joining fuses the last word of a file that ends without a blank with the first of the next.
    Each view takes away just the occurrences that the other side cannot have.
    """
    halves: Counter[bytes] = Counter()
    fused: Counter[bytes] = Counter()
    for before, after in pairwise(filter(None, map(Path.read_bytes, files_under(folder)))):
        if not BLANK.match(before[-1:]) and not BLANK.match(after):
            last, first = BLANK.split(before)[-1], BLANK.split(after)[0]
            halves.update([last, first])
            fused[last + first] += 1
    return _less(halves), _less(fused)


def _less(occurrences: Counter[bytes]) -> View:
    def view(lines: Lines) -> Lines:
        for line in lines:
            word, _, count = line.partition(b"\t")
            if word not in occurrences:
                yield line
            elif rest := int(count) - occurrences[word]:
                yield b"%s\t%d\n" % (word, rest)

    return view


def counts_times(factor: int) -> View:
    def view(lines: Lines) -> Lines:
        pairs = (line.split(b"\t") for line in lines)
        return (b"%s\t%d\n" % (word, int(count) * factor) for word, count in pairs)

    return view


def each_repeated(times: int) -> View:
    return lambda lines: chain.from_iterable(map(repeat, lines, repeat(times)))
