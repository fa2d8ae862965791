"""Arrays of animal IDs or marker names."""

import numpy as np


def index_of(wanted: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Return where each wanted name is among `names`, or −1."""
    if np.array_equal(wanted, names):
        return np.arange(len(names))
    index = dict(zip(names.tolist(), range(len(names)), strict=True))
    return np.array([index.get(name, -1) for name in wanted.tolist()], np.int64)


def first_occurrences(names: np.ndarray) -> np.ndarray:
    """Return, for each name, the index where it first occurs."""
    seen: dict[str, int] = {}
    return np.fromiter(map(seen.setdefault, names.tolist(), range(len(names))), np.int64, len(names))


def examples(names: np.ndarray | list[str]) -> str:
    """List the first few, for a message."""
    return ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")
