"""Arrays of animal IDs or marker names."""

import secrets

import numpy as np

from app.core.kernels.parallel import inlined, kernel

_SALT = np.uint64(secrets.randbits(64))  # So that no file's names can be made to collide.


def index_of(wanted: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Return where each wanted name first occurs among `names`, or −1."""
    points = _code_points(names)
    slots, _ = _table(points, _hashes(points, _SALT))
    wanted_points = _code_points(wanted)
    return _find(wanted_points, _hashes(wanted_points, _SALT), points, slots)


def first_occurrences(names: np.ndarray) -> np.ndarray:
    """Return, for each name, the index where it first occurs."""
    points = _code_points(names)
    return _table(points, _hashes(points, _SALT))[1]


def distinct(names: np.ndarray) -> np.ndarray:
    """Return each name once, in order of appearance."""
    return names[first_occurrences(names) == np.arange(len(names))]


def has_repeats(names: np.ndarray) -> bool:
    return bool((first_occurrences(names) != np.arange(len(names))).any())


def set_key(names: np.ndarray) -> int:
    """Return a number that stands, in this process, for these names in any order."""
    return int(_hashes(_code_points(names), _SALT).sum())


def numbered(names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `np.unique(names, return_inverse=True)`, quickly where names come in long runs, as chromosomes do."""
    starts = np.flatnonzero(np.r_[len(names) > 0, names[1:] != names[:-1]])
    kinds, numbers = np.unique(names[starts], return_inverse=True)
    return kinds, np.repeat(numbers, np.diff(starts, append=len(names)))


def examples(names: np.ndarray | list[str]) -> str:
    """List the first few, for a message."""
    return ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")


def _code_points(names: np.ndarray) -> np.ndarray:
    """Return a row for each name, padded with zeros."""
    names = np.ascontiguousarray(names, str)
    points = names.view(np.uint32).reshape(len(names), names.itemsize // 4)
    points.flags.writeable = False  # Or numba would compile for stored arrays and for others apart.
    return points


@kernel
def _hashes(names: np.ndarray, salt: np.uint64) -> np.ndarray:
    hashes = np.empty(len(names), np.uint64)
    for i in range(len(names)):
        state = salt
        for k in range(names.shape[1]):
            if names[i, k]:
                state = (state ^ np.uint64(names[i, k])) * np.uint64(0x9E3779B97F4A7C15)
                state ^= state >> np.uint64(32)
        hashes[i] = state
    return hashes


@inlined
def _same(a: np.ndarray, i: int, b: np.ndarray, j: int) -> bool:
    for k in range(max(a.shape[1], b.shape[1])):
        if (a[i, k] if k < a.shape[1] else 0) != (b[j, k] if k < b.shape[1] else 0):
            return False
    return True


@inlined
def _slot(wanted: np.ndarray, i: int, hashed: np.uint64, names: np.ndarray, slots: np.ndarray) -> np.uint64:
    """Return the slot of a hash table that holds a wanted name, or the empty one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = hashed & mask
    while slots[slot] >= 0 and not _same(wanted, i, names, slots[slot]):
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _table(names: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what a dict from name to first index holds, without a Python string for each; and each name's entry."""
    slots = np.full(2 ** int(np.log2(4 * len(names) + 4)), -1, np.int32)
    first = np.empty(len(names), np.int64)
    for i in range(len(names)):
        slot = _slot(names, i, hashes[i], names, slots)
        if slots[slot] < 0:
            slots[slot] = i
        first[i] = slots[slot]
    return slots, first


@kernel
def _find(wanted: np.ndarray, hashes: np.ndarray, names: np.ndarray, slots: np.ndarray) -> np.ndarray:
    found = np.empty(len(wanted), np.int64)
    for i in range(len(wanted)):
        found[i] = slots[_slot(wanted, i, hashes[i], names, slots)]
    return found


def grouped(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Split rows by their labels, lowest label first."""
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(rows) else []
