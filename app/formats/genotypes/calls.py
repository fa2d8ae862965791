"""Turn a file's tokens into calls, block after block, learning its coding and each marker's alleles on the way."""

from collections.abc import Callable

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import letters
from app.core.genotypes.packed import MISSING
from app.core.kernels.parallel import kernel
from app.formats.genotypes import spelling
from app.formats.genotypes.spelling import COUNTS, DASH, NO_CALL, Meaning
from app.formats.text import shown

Place = Callable[[int, int], str]  # Says where a block's (row, column) is, for a message.

BAD = 255  # In place of a letter or a call: the word is not in the file's coding.
UNUSABLE = 254  # In place of a letter: the word is an allele, but not one of a SNP.
THIRD_ALLELE, INDEL = 1, 2  # A marker's faults.


class Calls:
    """Until `finish`, a count of −1 is held as 2, and letters count the second allele that the marker showed.

    A word outside the coding is refused with `advice`, unless `is_unusable` knows it as the sign of a marker to skip.
    """

    def __init__(
        self,
        meaning: Callable[[str], Meaning],
        *,
        naming: str = "observed",
        codings: tuple[str, ...] = NO_CALL.codings,
        is_unusable: Callable[[str], bool] = lambda word: False,
        advice: str = "Correct it, or declare it in `missing`.",
    ) -> None:
        self.meaning = meaning
        self.swapped = np.zeros(0, bool)  # The markers whose letters `finish` put in the other order.
        self._naming = naming
        self._codings = codings
        self._is_unusable = is_unusable
        self._advice = advice
        self._extremes: dict[int, str] = {}  # Where a −1 and a 2 were first seen.
        self._pairs = np.zeros((0, 2), np.uint8)  # Each marker's letters, in the order seen.
        self._faults = np.zeros(0, np.uint8)

    def read(
        self, words: list[str], left: np.ndarray, right: np.ndarray, markers: np.ndarray | None, place: Place
    ) -> np.ndarray:
        """Return uint8 calls. `left` and `right` are the tokens that hold each call's two alleles, and may be the same.

        `markers` gives each row's marker; without it the columns are the markers.
        """
        meanings = [self.meaning(word) for word in words]
        if len(self._codings) > 1:
            self._choose_coding(meanings, left if left is right else np.hstack([left, right]))
        table = np.zeros((2, 256), np.uint8)
        for token, (word, meaning) in enumerate(zip(words, meanings, strict=True)):
            table[:, token] = self._entry(word, meaning)
        if self._codings == (COUNTS,):
            codes = look_up(table[0], left)
        else:
            n_markers = left.shape[1] if markers is None else markers.max() + 1
            self._pairs = grown(self._pairs, n_markers)
            self._faults = grown(self._faults, n_markers)
            rows = np.zeros(len(left), np.int64) if markers is None else markers
            codes = _count_letters(table, left, right, rows, int(markers is None), self._pairs, self._faults)
        if codes.max() == BAD:
            row, column = divmod(int(codes.argmax()), codes.shape[1])
            token = left[row, column] if table[0, left[row, column]] == BAD else right[row, column]
            coding = f" ({self._codings[0]})" if len(self._codings) == 1 else ""
            raise InputError(
                f"{place(row, column)}: {shown(words[token])} is not a call in this file's coding{coding}. "
                + self._advice
            )
        if self._codings == (COUNTS,):
            self._check_extremes(meanings, left, place)
        return codes

    def faults(self, n_markers: int) -> np.ndarray:
        """Return THIRD_ALLELE, INDEL or 0 for each marker."""
        return grown(self._faults, n_markers)[:n_markers]

    def finish(self, calls: np.ndarray, n_markers: int, warnings: list[str]) -> dict[str, np.ndarray]:
        """Give packed calls their final meaning in place, and return `Markers.alleles`. The later letter is counted."""
        if COUNTS in self._codings:
            if -1 in self._extremes:
                warnings.append("The calls are −1, 0 and 1, and were read as 0, 1 and 2.")
                letters.recode(calls, np.tile(np.array([[1], [2], [0]], np.uint8), n_markers))
            return {}
        pairs = grown(self._pairs, n_markers)[:n_markers]
        pairs[self.faults(n_markers) > 0] = 0
        first, second = pairs.T
        self.swapped = (first > second) & ((second > 0) | np.isin(first, list(b"B2")))
        letters.reverse(calls, self.swapped)
        return spelling.named(as_alleles(pairs, self.swapped), self._naming, warnings)

    def _entry(self, word: str, meaning: Meaning) -> int | tuple[int, int]:
        """Return a word's call where the coding is counts, and otherwise its two letters, 0 for none."""
        is_valid = not set(meaning.codings).isdisjoint(self._codings)
        if self._codings == (COUNTS,):
            if not is_valid:
                return BAD
            return MISSING if meaning is NO_CALL else meaning.first % 3
        if is_valid and meaning is not NO_CALL:
            return meaning.first, meaning.second
        if self._is_unusable(word):
            return UNUSABLE
        return 0 if is_valid else BAD

    def _choose_coding(self, meanings: list[Meaning], tokens: np.ndarray) -> None:
        """Keep the coding that fits the most calls, so that a stray call is the one refused."""
        counts = np.bincount(tokens.ravel(), minlength=len(meanings))
        fits = {coding: counts * [coding in one.codings for one in meanings] for coding in self._codings}
        best = max(fits.values(), key=np.sum)
        # "AA" and no-calls fit several, which all stay open.
        self._codings = tuple(coding for coding in self._codings if np.array_equal(fits[coding], best))

    def _check_extremes(self, meanings: list[Meaning], tokens: np.ndarray, place: Place) -> None:
        for token, meaning in enumerate(meanings):
            if meaning.first in (-1, 2) and meaning.first not in self._extremes:
                found = tokens == token
                if found.any():
                    self._extremes[meaning.first] = place(*divmod(int(found.argmax()), tokens.shape[1]))
        if len(self._extremes) == 2:
            raise InputError(
                f"{self._extremes[-1]}: the call is -1, but the file also has 2 ({self._extremes[2]}), so its coding "
                "is neither 0/1/2 nor -1/0/1. If -1 stands for no call, declare it in `missing`."
            )


def as_alleles(pairs: np.ndarray, swapped: np.ndarray) -> np.ndarray:
    return np.where(swapped[:, None], pairs[:, ::-1], pairs).astype(np.uint32, order="C").view("U1")


def grown(array: np.ndarray, n_rows: int) -> np.ndarray:
    """Return `array` with at least so many rows, the new ones zero."""
    if n_rows <= len(array):
        return array
    n_more = max(n_rows - len(array), len(array))
    return np.concatenate([array, np.zeros((n_more, *array.shape[1:]), array.dtype)])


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
    table: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    rows: np.ndarray,
    step: int,
    pairs: np.ndarray,
    faults: np.ndarray,
) -> np.ndarray:
    """Count the letters that are not the marker's first, noting new ones in `pairs`; stop at a BAD call."""
    codes = np.zeros(left.shape, np.uint8)
    for row in range(left.shape[0]):
        for column in range(left.shape[1]):
            j = np.uint64(rows[row] + step * column)
            a, b = table[0, left[row, column]], table[1, right[row, column]]
            x, y = pairs[j, 0], pairs[j, 1]
            if (a != 0) & (b != 0) & ((a == x) | (a == y)) & ((b == x) | (b == y)):
                codes[row, column] = (a != x) + (b != x)
                continue
            if a == BAD or b == BAD:
                codes[row, column] = BAD
                return codes
            codes[row, column] = MISSING
            if a == UNUSABLE or b == UNUSABLE:
                faults[j] = INDEL
            elif a == 0 or b == 0 or (a == DASH and b == DASH):
                continue
            elif a == DASH or b == DASH:
                faults[j] = INDEL
            else:
                x = x or a
                y = y or (a if a != x else b if b != x else y)
                pairs[j, 0], pairs[j, 1] = x, y
                if a in (x, y) and b in (x, y):
                    codes[row, column] = (a != x) + (b != x)
                elif not faults[j]:
                    faults[j] = THIRD_ALLELE
    return codes
