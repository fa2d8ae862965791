"""Animals that are their own ancestors."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from app.core.population.population import UNKNOWN

Link = tuple[int, int]  # A calf's row, and 0 for its sire or 1 for its dam.


def find_loops(parents: np.ndarray, animals: np.ndarray) -> Iterator[list[Link]]:
    """Yield a loop from each set of animals that descend from one another; others may remain once it is cut.

    Each is the shortest through the set's least ID, and so does not depend on the order of rows. An animal that is its
    own parent must have been dealt with.
    """
    calves, sides = np.nonzero(parents != UNKNOWN)
    links = sparse.csr_array((np.ones(len(calves), bool), (calves, parents[calves, sides])), (len(parents),) * 2)
    _, tangles = connected_components(links, connection="strong")
    tangled = np.flatnonzero(np.bincount(tangles)[tangles] > 1)
    tangled = tangled[np.argsort(animals[tangled])]
    _, firsts = np.unique(tangles[tangled], return_index=True)
    for start in tangled[np.sort(firsts)].tolist():
        yield _shortest_loop(parents, tangles, start)


def _shortest_loop(parents: np.ndarray, tangles: np.ndarray, start: int) -> list[Link]:
    reached_by: dict[int, Link] = {}
    queue = deque([start])
    while start not in reached_by:
        calf = queue.popleft()
        for side, parent in enumerate(parents[calf].tolist()):
            if parent != UNKNOWN and tangles[parent] == tangles[start] and parent not in reached_by:
                reached_by[parent] = (calf, side)
                queue.append(parent)
    loop = [reached_by[start]]
    while loop[-1][0] != start:
        loop.append(reached_by[loop[-1][0]])
    return loop[::-1]
