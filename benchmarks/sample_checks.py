"""How many swapped samples the checks find, and how many right ones they flag, in a simulated breeding programme.

python -m benchmarks.sample_checks
"""

import argparse
from collections import defaultdict

import numpy as np

from app.core.genotypes.fingerprints import Fingerprinter, PrintMarkers
from app.core.genotypes.sample_checks import check_samples
from app.core.genotypes.samples import KnownSamples
from app.core.names import index_of
from app.core.simulation.programme import simulate_programme
from tests.mixed_up import pairs_between_families, swapped, with_errors, with_x


def measure(n_animals, n_markers, *, seed=0, dams=True, swaps_a_batch=5, batch_size=250):
    """The last two years' calves come in batches. Their sires are genotyped, and with `dams` all other animals too."""
    programme = simulate_programme(n_animals, n_animals, n_markers, seed=seed, missing=0.01)
    pedigree = programme.pedigree
    genotypes = with_errors(with_x(programme, seed), 0.005, seed)
    rows = index_of(genotypes.animals, pedigree.animals)
    is_calf = pedigree.birth_years[rows] >= np.nanmax(pedigree.birth_years) - 1
    older = np.flatnonzero(~is_calf & (dams | (pedigree.sex[rows] == "M")))
    fingerprinter = Fingerprinter(PrintMarkers.chosen_from(genotypes.take(older)), None)
    standing = np.full(len(pedigree), -1)
    standing[rows[older]] = np.arange(len(older))

    def rows_of(ids):
        return index_of(ids.ravel(), pedigree.animals).reshape(ids.shape)

    known = KnownSamples(pedigree, rows_of, fingerprinter(genotypes.take(older)), rows[older], standing)
    counts = defaultdict(int)
    for batch in np.array_split(np.flatnonzero(is_calf), max(1, is_calf.sum() // batch_size)):
        calves = genotypes.take(batch)
        pairs = pairs_between_families(pedigree, calves.animals, swaps_a_batch, seed)
        samples = known.recorded(calves.animals, fingerprinter(swapped(calves, pairs)))
        _count(counts, samples, check_samples(samples, known, search=True), pairs, known)
    return counts


def _count(counts, samples, findings, pairs, known):
    found = defaultdict(lambda: defaultdict(list))
    for item in findings:
        found[item["animal_id"]][item["code"]].append(item["others"])
    partners = {a: b for pair in pairs.tolist() for a, b in (pair, pair[::-1])}
    for row, animal in enumerate(samples.animals.tolist()):
        own = found[animal]
        if row not in partners:
            counts["right"] += 1
            counts["right_flagged"] += bool(own.keys() - {"parent_found"})
            continue
        true_parents = samples.parents[partners[row]]
        genotyped = set(true_parents[known.prints_of(true_parents) >= 0].tolist())
        counts["swapped"] += 1
        counts["flagged"] += "parent_conflict" in own
        counts["parents_found"] += genotyped <= {others[0] for others in own["parent_found"]}
        counts["named"] += own["swap"] == [[samples.animals[partners[row]]]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--animals", type=int, default=12_000)
    parser.add_argument("--markers", type=int, default=10_000)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print("| genotyped | swapped | flagged | true parents found | partner named | right samples | flagged |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for label, dams in ("both parents", True), ("sires only", False):
        runs = [measure(options.animals, options.markers, seed=seed, dams=dams) for seed in range(options.seeds)]
        total = {name: sum(run[name] for run in runs) for name in runs[0]}
        shares = [f"{total[name] / total['swapped']:.1%}" for name in ("flagged", "parents_found", "named")]
        wrongly = f"{total['right_flagged']} ({total['right_flagged'] / total['right']:.2%})"
        print(f"| {label} | {total['swapped']:,} | {' | '.join(shares)} | {total['right']:,} | {wrongly} |")


if __name__ == "__main__":
    main()
