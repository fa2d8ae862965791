"""Turn a file's tokens into calls, block after block, learning its coding and each marker's alleles on the way."""

from collections.abc import Callable

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import letters
from app.core.genotypes.packed import MISSING
from app.core.kernels.parallel import kernel
from app.formats.genotypes import spelling
from app.formats.genotypes.spelling import COUNTS, NO_CALL, Meaning
from app.formats.text import shown

Place = Callable[[int, int], str]  # Says where a block's (row, column) is, for a message.

BAD = 255


class Calls:
    """Until `finish`, a count of −1 is held as 2, and letters count the second allele that the marker showed."""

    advice = "Correct it, or declare it in `missing`."

    def __init__(
        self, meaning: Callable[[str], Meaning], *, naming: str = "observed", codings: tuple[str, ...] = NO_CALL.codings
    ) -> None:
        self.meaning = meaning
        self.naming = naming
        self.codings = codings
        self.extremes: dict[int, str] = {}  # Where a −1 and a 2 were first seen.
        self.pairs = np.zeros((0, 2), np.uint8)  # Each marker's letters, in the order seen.
        self.swapped = np.zeros(0, bool)  # The markers whose letters `finish` put in the other order.

    def read(
        self, words: list[str], left: np.ndarray, right: np.ndarray, markers: np.ndarray | None, place: Place
    ) -> np.ndarray:
        """Return uint8 calls. `left` and `right` are the tokens that hold each call's two alleles, and may be the same.

        `markers` gives each row's marker; without it the columns are the markers.
        """
        meanings = [self.meaning(word) for word in words]
        if len(self.codings) > 1:
            self._choose_coding(meanings, left if left is right else np.hstack([left, right]))
        valid = [bool(set(meaning.codings) & set(self.codings)) for meaning in meanings]
        table = np.zeros((2, 256), np.uint8)
        for k, meaning in enumerate(meanings):
            if self.codings == (COUNTS,):
                table[:, k] = BAD if not valid[k] else MISSING if meaning is NO_CALL else meaning.first % 3
            else:
                table[:, k] = BAD if not valid[k] else 0 if meaning is NO_CALL else (meaning.first, meaning.second)
        if self.codings == (COUNTS,):
            codes = look_up(table[0], left)
        else:
            self.pairs = grown(self.pairs, left.shape[1] if markers is None else markers.max() + 1)
            rows = np.zeros(len(left), np.int64) if markers is None else markers
            codes = _count_letters(table, left, right, rows, int(markers is None), self.pairs)
        if codes.max() == BAD:
            row, column = divmod(int(codes.argmax()), codes.shape[1])
            tokens = left[row, column], right[row, column]
            if wrong := [words[token] for token in tokens if not valid[token]]:
                coding = f" ({self.codings[0]})" if len(self.codings) == 1 else ""
                raise InputError(
                    f"{place(row, column)}: {shown(wrong[0])} is not a call in this file's coding{coding}. "
                    + self.advice
                )
            seen = " and ".join(map(chr, self.pairs[column if markers is None else markers[row]]))
            raise InputError(f"{place(row, column)}: a third allele, after {seen}. Correct or remove the marker.")
        if self.codings == (COUNTS,):
            self._check_extremes(meanings, left, place)
        return codes

    def finish(self, calls: np.ndarray, n_markers: int, warnings: list[str]) -> dict[str, np.ndarray]:
        """Give packed calls their final meaning in place, and return `Markers.alleles`. The later letter is counted."""
        if COUNTS in self.codings:
            if -1 in self.extremes:
                warnings.append("The calls are −1, 0 and 1, and were read as 0, 1 and 2.")
                letters.recode(calls, np.tile(np.array([[1], [2], [0]], np.uint8), n_markers))
            return {}
        pairs = grown(self.pairs, n_markers)[:n_markers]
        self.swapped = (pairs[:, 0] > pairs[:, 1]) & ((pairs[:, 1] > 0) | np.isin(pairs[:, 0], list(b"B2")))
        letters.recode(calls, np.where(self.swapped, [[2], [1], [0]], [[0], [1], [2]]))
        return spelling.named(as_alleles(pairs, self.swapped), self.naming, warnings)

    def _choose_coding(self, meanings: list[Meaning], tokens: np.ndarray) -> None:
        """Keep the coding that fits the most calls, so that a stray call is the one refused."""
        counts = np.bincount(tokens.ravel(), minlength=len(meanings))
        fits = {coding: counts * [coding in one.codings for one in meanings] for coding in self.codings}
        best = max(fits.values(), key=np.sum)
        # "AA" and no-calls fit several, which all stay open.
        self.codings = tuple(coding for coding in self.codings if np.array_equal(fits[coding], best))

    def _check_extremes(self, meanings: list[Meaning], tokens: np.ndarray, place: Place) -> None:
        for token, meaning in enumerate(meanings):
            if meaning.first in (-1, 2) and meaning.first not in self.extremes and (found := tokens == token).any():
                self.extremes[meaning.first] = place(*divmod(int(found.argmax()), tokens.shape[1]))
        if len(self.extremes) == 2:
            raise InputError(
                f"{self.extremes[-1]}: the call is -1, but the file also has 2 ({self.extremes[2]}), so its coding is "
                "neither 0/1/2 nor -1/0/1. If -1 stands for no call, declare it in `missing`."
            )


def as_alleles(pairs: np.ndarray, swapped: np.ndarray) -> np.ndarray:
    return np.where(swapped[:, None], pairs[:, ::-1], pairs).astype(np.uint32, order="C").view("U1")


def grown(array: np.ndarray, n_rows: int) -> np.ndarray:
    """Return `array` with at least so many rows, the new ones zero."""
    if n_rows <= len(array):
        return array
    return np.concatenate([array, np.zeros((max(n_rows - len(array), len(array)), *array.shape[1:]), array.dtype)])


@kernel
def look_up(table: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Return `table[tokens]`, which numpy does only after widening every index to eight bytes."""
    codes = np.empty(tokens.shape, np.uint8)
    for row in range(tokens.shape[0]):
        for column in range(tokens.shape[1]):
            codes[row, column] = table[tokens[row, column]]
    return codes


@kernel
def _count_letters(
    table: np.ndarray, left: np.ndarray, right: np.ndarray, rows: np.ndarray, step: int, pairs: np.ndarray
) -> np.ndarray:
    """Count the letters that are not the marker's first, noting new letters in `pairs`; stop at a BAD call."""
    codes = np.zeros(left.shape, np.uint8)
    for row in range(left.shape[0]):
        for column in range(left.shape[1]):
            a, b, j = table[0, left[row, column]], table[1, right[row, column]], np.uint64(rows[row] + step * column)
            x, y = pairs[j, 0], pairs[j, 1]
            if (a != 0) & (b != 0) & ((a == x) | (a == y)) & ((b == x) | (b == y)):
                codes[row, column] = (a != x) + (b != x)
            elif a != BAD and b != BAD and (a == 0 or b == 0):
                codes[row, column] = MISSING
            else:
                x = x or a
                y = y or (a if a != x else b if b != x else y)
                pairs[j, 0], pairs[j, 1] = x, y
                if a == BAD or b == BAD or (a != x and a != y) or (b != x and b != y):
                    codes[row, column] = BAD
                    return codes
                codes[row, column] = (a != x) + (b != x)
    return codes
