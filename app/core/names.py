"""Arrays of animal IDs or marker names."""

import secrets

import numpy as np

from app.core.kernels.parallel import inlined, kernel

_SALT = np.uint64(secrets.randbits(64))  # So that no file's names can be made to collide. No result depends on it.


def index_of(wanted: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Return where each wanted name first occurs among `names`, or −1."""
    return _find(_code_points(wanted), _code_points(names), _SALT)


def first_occurrences(names: np.ndarray) -> np.ndarray:
    """Return, for each name, the index where it first occurs."""
    return index_of(names, names)


def examples(names: np.ndarray | list[str]) -> str:
    """List the first few, for a message."""
    return ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")


def _code_points(names: np.ndarray) -> np.ndarray:
    """Return a row for each name, padded with zeros."""
    names = np.ascontiguousarray(names, str)
    points = names.view(np.uint32).reshape(len(names), names.itemsize // 4)
    points.flags.writeable = False  # Or numba would compile for stored arrays and for others apart.
    return points


@inlined
def _slot(name: np.ndarray, names: np.ndarray, slots: np.ndarray, salt: np.uint64) -> np.uint64:
    """Return the slot of a hash table that holds a name, or the empty one where it belongs."""
    state, length = salt, 0
    for k in range(len(name)):
        if name[k]:
            state = (state ^ np.uint64(name[k])) * np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(32)
            length = k + 1
    mask = np.uint64(len(slots) - 1)
    slot = state & mask
    while slots[slot] >= 0:
        same = length <= names.shape[1]
        for k in range(names.shape[1]):
            same &= names[slots[slot], k] == (name[k] if k < length else 0)
        if same:
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _find(wanted: np.ndarray, names: np.ndarray, salt: np.uint64) -> np.ndarray:
    """What a dict from name to index gives, ten times as fast and without a Python string for each."""
    slots = np.full(2 ** int(np.log2(4 * len(names) + 4)), -1, np.int32)
    for i in range(len(names)):
        slot = _slot(names[i], names, slots, salt)
        if slots[slot] < 0:
            slots[slot] = i
    found = np.empty(len(wanted), np.int64)
    for i in range(len(wanted)):
        found[i] = slots[_slot(wanted[i], names, slots, salt)]
    return found


def grouped(rows: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Split rows by their labels, lowest label first."""
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(rows) else []
