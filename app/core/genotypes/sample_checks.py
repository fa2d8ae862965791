"""Whether samples are of the animals that they are named for: by sex, by parents, and by other samples."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from app.contracts import samples as codes
from app.contracts.samples import Finding, finding
from app.core.genotypes import kin
from app.core.genotypes.duplicates import CONCORDANCE, duplicate_pairs
from app.core.genotypes.fingerprints import ONE_X, WIDTH, heterozygotes
from app.core.genotypes.samples import KnownSamples, Samples
from app.core.names import examples, index_of
from app.core.population.rows import PARENTS

MAX_PAIRS = 2 * 10**9  # That are searched for one batch.
MAX_SUSPECTS = 1000  # Among which swaps are sought.
MAX_NAMED = 5
MIN_ON_X = 25
# Opposite homozygotes of a parent that is named unasked. Disproving takes more, but full sibs can be that near.
FITS_FOR_DISPROVED = 0.009
FITS_FOR_UNKNOWN = 0.005
SEXES = {"M": "male", "F": "female"}
SEX_OF_PARENT = ("M", "F")
NO_SAMPLE = -1


def check_samples(samples: Samples, known: KnownSamples, *, search: bool) -> list[Finding]:
    """Return what is wrong, sample by sample. A `search` looks for duplicates, and for the parents that fit."""
    if not len(samples):
        return []
    checks = _Checks(samples, known)
    found = checks.conflicts()
    if search:
        found += checks.searched()
    return [item for _, item in sorted(found, key=lambda entry: entry[0])]


def disproved_parents(samples: Samples, known: KnownSamples) -> np.ndarray:
    """Mark, as (n_samples, 2), the parents that known animals' fingerprints disprove. No sample affects another."""
    checks = _Checks(samples, known)
    return checks.disproved & (checks.parents >= len(samples))


class _Checks:
    """Rows of `everyone` are the samples, then their known parents and earlier samples. Findings come with a row."""

    def __init__(self, samples: Samples, known: KnownSamples) -> None:
        self.samples = samples
        self.known = known
        self.n = len(samples)
        related = known.prints_of(np.column_stack([samples.parents, samples.animals]))
        needed = np.unique(related[related != NO_SAMPLE])
        self.everyone = samples.followed_by(known.take(needed))
        rows = np.where(related == NO_SAMPLE, NO_SAMPLE, self.n + np.searchsorted(needed, related))
        in_batch = index_of(samples.parents.ravel(), samples.animals).reshape(-1, 2)
        self.parents = np.where(rows[:, :2] == NO_SAMPLE, in_batch, rows[:, :2])
        self.earlier = rows[:, 2]
        own = np.arange(self.n)
        self.shared, self.opposite, _, allowed = self._compare(own[:, None], self.parents)
        self.checked = self.shared >= kin.MIN_TO_DISPROVE
        self.disproved = self.checked & (self.opposite > allowed)
        self.wrong_sex = _differ(samples.prints.sex, samples.sex)
        self.wrong_sex[self._inbred_on_x(np.flatnonzero(self.wrong_sex))] = False
        shared, _, unequal, _ = self._compare(own, self.earlier)
        self.unlike_earlier = (shared >= kin.MIN_TO_DISPROVE) & ~_same_animal(shared, unequal)

    def conflicts(self) -> list[tuple[int, Finding]]:
        ids = self.samples.animals
        found = []
        for row, partners in self.swaps.items():
            others = ids[partners].tolist()
            if len(others) == 1:
                text = f"The samples of {ids[row]} and {others[0]} seem to be swapped: each fits the other's records."
            else:
                text = f"The sample of {ids[row]} seems to be swapped with one of {examples(others)}."
            found.append((row, finding(ids[row], codes.SWAP, text, others[:MAX_NAMED])))
        for row, side in np.argwhere(self.blamed).tolist():
            parent = str(self.samples.parents[row, side])
            text = (
                f"{parent} cannot be the {PARENTS[side]} of {ids[row]}: they are opposite homozygotes at "
                f"{self.opposite[row, side]:,} of {self.shared[row, side]:,} markers."
            )
            found.append((row, finding(ids[row], codes.PARENT_CONFLICT, text, [parent])))
        for row in np.flatnonzero(self.wrong_sex).tolist():
            recorded, shown = SEXES[self.samples.sex[row]], SEXES[self.samples.prints.sex[row]]
            text = f"{ids[row]} is recorded as {recorded}, but the sex chromosomes of its sample look {shown}."
            found.append((row, finding(ids[row], codes.SEX_CONFLICT, text)))
        for row in np.flatnonzero(self.unlike_earlier).tolist():
            text = f"This sample of {ids[row]} and the earlier one are of different animals."
            found.append((row, finding(ids[row], codes.SAMPLES_DISAGREE, text)))
        return found

    @cached_property
    def swaps(self) -> dict[int, np.ndarray]:
        """For each suspect, the others that fit its records while it fits theirs."""
        suspects = np.flatnonzero(self.disproved.any(axis=1) | self.wrong_sex | self.unlike_earlier)[:MAX_SUSPECTS]
        if len(suspects) < 2:
            return {}
        # fits[a, b]: sample a can be animal b.
        fits = ~_differ(self.samples.prints.sex[suspects, None], self.samples.sex[suspects])
        fits &= self.checked[suspects].any(axis=1) | self.unlike_earlier[suspects]
        for side in range(2):
            _, opposite, _, allowed = self._compare(suspects[:, None], self.parents[suspects, side])
            fits &= opposite <= allowed
        shared, _, unequal, _ = self._compare(suspects[:, None], self.earlier[suspects])
        fits &= ~self.unlike_earlier[suspects] | _same_animal(shared, unequal)
        mutual = fits & fits.T
        return {
            row: suspects[partners] for row, partners in zip(suspects.tolist(), mutual, strict=True) if partners.any()
        }

    @cached_property
    def blamed(self) -> np.ndarray:
        """The disproved parents, but for those whose own sample was swapped with one that does fit."""
        blamed = self.disproved.copy()
        for row, side in np.argwhere(self.disproved & np.isin(self.parents, list(self.swaps))).tolist():
            _, opposite, _, allowed = self._compare(np.array([row]), self.swaps[self.parents[row, side]])
            blamed[row, side] = row in self.swaps or (opposite > allowed).all()
        return blamed

    def searched(self) -> list[tuple[int, Finding]]:
        """In a batch too large to search for all, parents are sought only where one was disproved."""
        sought = np.flatnonzero(_has_calls(self.samples))
        n_affordable = MAX_PAIRS // (self.n + len(self.known.owners))
        in_batch = np.empty((0, 2), np.int64)
        if len(sought) > n_affordable:
            twins = np.array([pair[:2] for pair in duplicate_pairs(self.samples.prints.calls, WIDTH, sought)], np.int64)
            in_batch = np.r_[twins.reshape(-1, 2), twins.reshape(-1, 2)[:, ::-1]]
            sought = np.flatnonzero(self.blamed.any(axis=1))[:n_affordable]
        calls = self.samples.prints.calls
        ours = kin.close_kin(calls[sought], calls, kin.screen_of(calls))
        theirs = kin.close_kin(calls[sought], self.known.prints.calls, self.known.screen)
        theirs = theirs[self.known.standing[self.known.owners[theirs[:, 1]]] == theirs[:, 1]]
        needed, places = np.unique(theirs[:, 1], return_inverse=True)
        others = self.samples.followed_by(self.known.take(needed))
        rows = np.r_[sought[theirs[:, 0]], sought[ours[:, 0]], in_batch[:, 0]]
        matches = np.r_[self.n + places, ours[:, 1], in_batch[:, 1]]
        return self._of_matches(others, rows, matches)

    def _of_matches(self, others: Samples, rows: np.ndarray, matches: np.ndarray) -> list[tuple[int, Finding]]:
        ids = self.samples.animals
        shared, opposite, unequal, _ = kin.compare(others.prints.calls, rows, matches)
        is_other = others.animals[matches] != ids[rows]
        is_twin = is_other & _same_animal(shared, unequal)
        found = []
        for row, twins in _grouped(rows[is_twin], matches[is_twin]).items():
            names = list(dict.fromkeys(others.animals[twins].tolist()))
            if row not in self.swaps:
                text = f"{ids[row]} has the same calls as {examples(names)}: one animal sampled twice, or twins."
                found.append((row, finding(ids[row], codes.DUPLICATE, text, names[:MAX_NAMED])))

        is_open = self.blamed | (self.samples.parents == "")
        may_be_parent = is_other & ~is_twin & (shared >= kin.MIN_TO_FIND) & is_open[rows].any(axis=1)
        rates = np.where(self.blamed[rows].any(axis=1), FITS_FOR_DISPROVED, FITS_FOR_UNKNOWN)
        may_be_parent &= opposite <= 2 + rates * shared
        may_be_parent &= (others.parents[matches] != ids[rows, None]).all(axis=1)
        may_be_parent &= (self.samples.parents[rows] != others.animals[matches, None]).all(axis=1)
        may_be_parent &= ~_born_before(self.samples.born[rows], others.born[matches], or_with=True)
        order = np.flatnonzero(may_be_parent)
        order = order[np.argsort(opposite[order] / shared[order], kind="stable")]
        for row, candidates in _grouped(rows[order], matches[order]).items():
            found += [(row, item) for item in self._parents_found(row, is_open[row], others, np.array(candidates))]
        return found

    def _parents_found(self, row: int, is_open: np.ndarray, others: Samples, candidates: np.ndarray) -> list[Finding]:
        animal = self.samples.animals[row]
        calls = self.everyone.prints.calls
        for side in np.flatnonzero(self.checked[row] & ~self.disproved[row]).tolist():
            together = kin.fit_together(calls[row], calls[self.parents[row, side]], others.prints.calls[candidates])
            candidates = candidates[together]
        sexes = np.where(others.sex[candidates] == "", others.prints.sex[candidates], others.sex[candidates])
        if is_open.all():
            roles = {"the sire": sexes == "M", "the dam": sexes == "F", "a parent": sexes == ""}
        else:
            side = int(is_open.argmax())
            roles = {f"the {PARENTS[side]}": sexes != SEX_OF_PARENT[1 - side]}
        is_older = _born_before(others.born[candidates], self.samples.born[row : row + 1], or_with=False)
        is_sure = is_older | (self.checked[row] & ~self.disproved[row]).any()
        found = []
        for role, marked in roles.items():
            names = list(dict.fromkeys(others.animals[candidates[marked]].tolist()))
            if names:
                text = f"{examples(names)} {'fits' if len(names) == 1 else 'each fit'} as {role} of {animal}"
                text += "." if is_sure[marked].all() else ", but may be its offspring or a full sib."
                found.append(finding(animal, codes.PARENT_FOUND, text, names[:MAX_NAMED]))
        return found

    def _inbred_on_x(self, rows: np.ndarray) -> np.ndarray:
        """Return those whose one X is their sire's, which makes it two copies: a son's X is his dam's.

        In birds it is the dam who has one copy.
        """
        on_x = self.everyone.prints.on_x
        parents = self.parents[rows, np.where(self.samples.prints.sex[rows] == "M", 0, 1)]
        rows, parents = rows[parents != NO_SAMPLE], parents[parents != NO_SAMPLE]
        shared, opposite, _, allowed = kin.compare(on_x, rows, parents)
        n_heterozygous, n_called = heterozygotes(on_x[rows])
        return rows[(n_heterozygous < ONE_X * n_called / 2) & (shared >= MIN_ON_X) & (opposite <= allowed)]

    def _compare(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """As `kin.compare`, for rows that broadcast. All is 0 where the second is NO_SAMPLE."""
        first, second = np.broadcast_arrays(first, second)
        present = second != NO_SAMPLE
        counts = np.zeros((4, *first.shape), np.int64)
        counts[:, present] = kin.compare(self.everyone.prints.calls, first[present], second[present])
        return counts


def _differ(sex: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (sex != "") & (other != "") & (sex != other)


def _same_animal(shared: np.ndarray, unequal: np.ndarray) -> np.ndarray:
    return (shared >= kin.MIN_TO_DISPROVE) & (unequal < (1 - CONCORDANCE) * shared)


def _has_calls(samples: Samples) -> np.ndarray:
    return heterozygotes(samples.prints.calls)[1] >= kin.MIN_TO_DISPROVE


def _born_before(born: np.ndarray, other: np.ndarray, *, or_with: bool) -> np.ndarray:
    """False where either is unknown. Dates are compared as text, and a bare year may be any of its days."""
    dated = (born != "") & (other != "")
    only_years = (np.strings.str_len(born) == 4) | (np.strings.str_len(other) == 4)
    undecided = only_years & (born.astype("U4") == other.astype("U4"))
    return dated & ~undecided & ((born <= other) if or_with else (born < other))


def _grouped(rows: np.ndarray, matches: np.ndarray) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for row, match in zip(rows.tolist(), matches.tolist(), strict=True):
        groups[row].append(match)
    return groups
