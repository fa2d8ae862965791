"""Number the names of a column in which each occurs thousands of times, without making a Python string of any."""

from collections.abc import Sequence

import numpy as np

from app.core.kernels.parallel import kernel
from app.formats.genotypes.calls import grown
from app.formats.genotypes.scanner import MIX
from app.formats.genotypes.tokens import Block


class Register:
    """Names are known by a 64-bit hash: among a million, the odds that two share one are below 1 in 10⁷."""

    def __init__(self, column: int, *, beside: Sequence[int] = ()) -> None:
        self.column = column
        self.beside = beside  # Other TEXT columns, kept from the row where a name first occurs.
        self.count = 0
        self.keys = np.zeros(0, np.uint64)  # By number.
        self.slots = np.zeros(1, np.int32)  # An open hash table of numbers + 1.
        self.found: list[list[np.ndarray]] = []

    def __len__(self) -> int:
        return self.count

    def numbers(self, block: Block) -> np.ndarray:
        """Return each row's number, in order of first appearance in the file."""
        keys = _hashes(block.data, block.bounds[:, self.column])
        most = self.count + len(keys)
        self.keys = grown(self.keys, most)
        if 2 * most > len(self.slots):
            self.slots = np.zeros(1 << (4 * most).bit_length(), np.int32)
            _number(self.keys[: self.count].copy(), self.keys, self.slots, 0)
        numbers, new = _number(keys, self.keys, self.slots, self.count)
        if len(new):
            self.found.append([block.text(column, new) for column in (self.column, *self.beside)])
            self.count += len(new)
        return numbers

    def texts(self) -> list[np.ndarray]:
        """Return the names, then the columns beside them, as byte strings."""
        return [np.concatenate(column) for column in zip(*self.found, strict=True)]


@kernel
def _hashes(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    keys = np.empty(len(bounds), np.uint64)
    for row in range(len(bounds)):
        key = MIX
        for p in range(np.uint64(bounds[row, 0]), np.uint64(bounds[row, 1])):
            key = (key ^ data[p]) * MIX
        keys[row] = key
    return keys


@kernel
def _number(keys: np.ndarray, known: np.ndarray, slots: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys' numbers, and the rows whose key was new."""
    numbers, new = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    number, n_new = 0, 0
    for row, key in enumerate(keys):
        if number + 1 < count and known[number + 1] == key:  # Reports repeat one order, so this seldom fails.
            number += 1
        elif number >= count or known[number] != key:
            slot = np.int64(key >> np.uint64(33)) & (len(slots) - 1)
            while slots[slot] and known[slots[slot] - 1] != key:
                slot = (slot + 1) & (len(slots) - 1)
            if not slots[slot]:
                known[count] = key
                new[n_new] = row
                count += 1
                n_new += 1
                slots[slot] = count
            number = slots[slot] - 1
        numbers[row] = number
    return numbers, new[:n_new]
