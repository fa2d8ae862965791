"""A second spelling of the same calls, as when a report has AB and nucleotide columns side by side."""

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.packed import MISSING
from app.core.kernels.parallel import kernel
from app.formats.genotypes.calls import Place, as_alleles, grown
from app.formats.genotypes.spelling import NUCLEOTIDES, Meaning


class SecondNaming:
    """Learns which nucleotide each of a marker's alleles is. A homozygote outranks a heterozygote's order."""

    def __init__(self) -> None:
        self.seen = np.zeros((0, 3, 2), np.uint8)  # By marker and call, its two letters.

    def read(
        self,
        meanings: list[Meaning],
        left: np.ndarray,
        right: np.ndarray,
        markers: np.ndarray,
        codes: np.ndarray,
        place: Place,
    ) -> None:
        """Note the letters of the tokens `left` and `right`, whose calls `Calls.read` gave as `codes`."""
        table = np.zeros((2, 256), np.uint8)
        for k, meaning in enumerate(meanings):
            if NUCLEOTIDES in meaning.codings and meaning.first > 0:
                table[:, k] = meaning.first, meaning.second
        self.seen = grown(self.seen, markers.max() + 1)
        row, column = _note(table, left, right, markers, codes, self.seen)
        if row >= 0:
            raise InputError(
                f"{place(row, column)}: the two spellings of the call disagree. Ask the lab for a new file."
            )

    def finish(self, naming: str, swapped: np.ndarray) -> dict[str, np.ndarray]:
        """Return the (other, counted) pairs under `naming`, given the markers that `Calls.finish` swapped.

        Return nothing if the columns held only no-calls, as Plus does when the manifest has no strands.
        """
        seen = grown(self.seen, len(swapped))[: len(swapped)]
        if not seen.any():
            return {}
        first = seen[:, 0, 0]
        a, b = seen[:, 1].T
        second = seen[:, 2, 0]
        first = np.where(first > 0, first, np.where(second == a, b, a))
        second = np.where(second > 0, second, np.where(first == b, a, b))
        return {naming: as_alleles(np.column_stack([first, second]), swapped)}


@kernel
def _note(
    table: np.ndarray, left: np.ndarray, right: np.ndarray, markers: np.ndarray, codes: np.ndarray, seen: np.ndarray
) -> tuple[int, int]:
    """Return the first call whose letters contradict what is known, or (−1, −1)."""
    for row in range(codes.shape[0]):
        for column in range(codes.shape[1]):
            a, b, code = table[0, left[row, column]], table[1, right[row, column]], codes[row, column]
            if code == MISSING or a == 0 or b == 0:
                continue
            j = markers[row]
            if seen[j, code, 0] == 0:
                seen[j, code, 0], seen[j, code, 1] = a, b
            x, y = seen[j, code, 0], seen[j, code, 1]
            if not (((a == x) & (b == y)) | ((a == y) & (b == x))) or (a != b) != (code == 1):
                return row, column
    return -1, -1
