"""A cursor over a file of numbers, whose every complaint names the file, the line and the cause.

Nothing is allocated on the word of a header: a count is first held against the bytes that are left.
"""

import math
import warnings
from collections.abc import Callable

import numpy as np

from ufo_jax.errors import InputError, InputWarning
from ufo_jax.formats.files import FileName, read_bytes
from ufo_jax.formats.tokens import next_token, read_integers, read_lists, read_signed, read_tables
from ufo_jax.model.faults import size_fault
from ufo_jax.model.model import MAX_LOG, cells_of
from ufo_jax.ragged import Floats, Ints, Ragged, starts

_SHOWN = 30  # characters of a token, and tokens of a file's leftovers, in a message


class Scanner:
    def __init__(self, path: FileName, edit: Callable[[bytearray], bytearray] = lambda data: data) -> None:
        """`edit` must keep the line breaks."""
        self.path = path
        self._data = edit(read_bytes(path))
        self._data += b"\n"
        self._text = np.frombuffer(self._data, np.uint8)
        self.position = 0

    def word(self) -> str:
        """The next token, or "" at the end of the file."""
        start, self.position = next_token(self._text, self.position)
        return self._data[start : self.position].decode(errors="replace")

    def integer(self, what: str) -> int:
        return int(self.integers(1, lambda _: what)[0])

    def integers(self, count: int, what: Callable[[int], str]) -> Ints:
        values = self._up_to(count)
        if len(values) < count:
            raise self.unexpected(what(len(values)))
        return values

    def remaining_integers(self) -> Ints:
        values = self._up_to(self._most_tokens())
        if not self.finished():
            raise self.unexpected("a whole number from 0 up")
        return values

    def signed(self, most: float) -> Floats:
        """As many whole numbers as follow, up to that many."""
        values = np.empty(int(min(most, self._most_tokens())))
        done, self.position = read_signed(self._text, self.position, values)
        return values[:done]

    def at_line_end(self) -> bool:
        between = self._data[self.position : next_token(self._text, self.position)[0]]
        return b"\n" in between or b"\r" in between

    def sizes(self) -> Ints:
        """The number of variables, then the size of each."""
        count = self.integer("the number of variables")
        first = self.position
        sizes = self.integers(count, lambda v: f"the size of variable {v}")
        if fault := size_fault(sizes):
            raise self.error_after(first, *fault)
        return sizes

    def lists(self, count: int, what: str) -> Ragged:
        """Lists of integers that each begin with their length."""
        start = np.zeros(min(count, self._most_tokens()) + 1, np.int64)
        done, end = read_lists(self._text, self.position, Ragged(start, np.empty(0, np.int64)))
        if done < count:
            self.position = end
            raise self.unexpected(f"a whole number for {what} {done}")
        lists = Ragged(start, np.empty(start[-1], np.int64))
        _, self.position = read_lists(self._text, self.position, lists)
        return lists

    def tables(self, sizes: Ints, scopes: Ragged, *, logs: bool = False) -> Ragged:
        """One table for each scope, each led by its size."""
        start = starts(cells_of(sizes, scopes))
        tables = Ragged(start, np.empty(min(start[-1], self._most_tokens())))
        factor, entry, self.position = read_tables(self._text, self.position, tables, logs)
        if factor == len(start) - 1:
            return tables
        size = tables.lengths[factor]
        if entry < 0:
            raise self.unexpected(f"{size}, the table size that the scope of factor {factor} gives")
        kind = f"a log value within ±{MAX_LOG:g}, or -inf" if logs else "a finite number, not negative"
        raise self.unexpected(f"entry {entry + 1} of {size} in the table of factor {factor} ({kind})")

    def finished(self) -> bool:
        return next_token(self._text, self.position)[0] == len(self._text)

    def warn_of_leftovers(self, after: str) -> None:
        if not self.finished():
            place = self._place()
            words = " ".join(self.word() for _ in range(_SHOWN)).strip()
            rest = f"{words[: 3 * _SHOWN]!r}" + ("" if self.finished() else " and more")
            warnings.warn(f"{place}: ignored {rest} after {after}", InputWarning, stacklevel=4)

    def seek(self, position: int, tokens: int) -> None:
        """Goes to a number of integers past an earlier position."""
        self.position = position
        self.signed(tokens)

    def error_after(self, position: int, tokens: int, cause: str) -> InputError:
        self.seek(position, tokens)
        return InputError(f"{self._place()}: {cause}")

    def unexpected(self, what: str) -> InputError:
        place, word = self._place(), self.word()
        found = repr(word[:_SHOWN]) if word else "the end of the file"
        hint = ", which is not UTF-8 text" if "\0" in word or "\ufffd" in word else ""
        return InputError(f"{place}: expected {what}, but found {found}{hint}")

    def _up_to(self, count: int) -> Ints:
        values = np.empty(min(count, self._most_tokens()), np.int64)
        done, self.position = read_integers(self._text, self.position, values)
        return values[:done]

    def _most_tokens(self) -> int:
        return (len(self._text) - self.position) // 2 + 1

    def _place(self) -> str:
        """Of the next token, or else of the last."""
        at = len(self._data.rstrip()) if self.finished() else next_token(self._text, self.position)[0]
        breaks = max(self._data.count(b"\n", 0, at), self._data.count(b"\r", 0, at))
        return f"{self.path}, line {breaks + 1}"


class Numbers:
    """A run of whole numbers, read at once and handed out in pieces. Above 2⁵³ they are rounded."""

    def __init__(self, scanner: Scanner, most: float = math.inf) -> None:
        self._scanner, self._first, self._taken = scanner, scanner.position, 0
        self.values = scanner.signed(most)
        end, self.following = scanner.position, scanner.word()[:_SHOWN]
        scanner.position = end

    def take(self, count: int, what: str, *, signed: bool = False) -> Floats:
        values = self.values[self._taken : self._taken + count]
        bad = np.flatnonzero(np.isinf(values) | (values < (-np.inf if signed else 0)))
        if len(bad) or len(values) < count:
            self._scanner.seek(self._first, self._taken + (bad[0] if len(bad) else len(values)))
            raise self._scanner.unexpected(what)
        self._taken += count
        return values

    def next_word(self) -> str:
        """The token after those taken, if it is no number."""
        return self.following if self._taken == len(self.values) else ""

    def error(self, cause: str, back: int = 1) -> InputError:
        return self.error_at(self._taken - back, cause)

    def error_at(self, index: int, cause: str) -> InputError:
        return self._scanner.error_after(self._first, index, cause)

    def warn_of_leftovers(self, after: str) -> None:
        self._scanner.seek(self._first, self._taken)
        self._scanner.warn_of_leftovers(after)
