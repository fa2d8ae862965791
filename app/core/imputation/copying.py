"""Li and Stephens' (2003) model, in which a haplotype copies a mosaic of donors, for one animal on one chromosome.

Over d Morgans a haplotype leaves its donor with probability 1 − exp(−rate × d) and takes another by a prior. It copies
an allele wrongly with probability ERROR. The animal's two haplotypes are two such chains, tied by its calls.

The chains move in steps. A step is a short run of homozygous calls within one word, ended by at most one open marker:
a heterozygous call, or a no-call to be filled.
"""

import numpy as np

from app.core.imputation.donors import WORD
from app.core.kernels.parallel import inlined, kernel
from app.core.kernels.simd import LANES, choose, load, nonzero, splat, store, total

ERROR = 0.007
CROSSOVERS = 1.5  # Changes of donor a Morgan that pass unseen between two calls.
LONGEST_STEP = 0.01  # Morgans.
STEP = np.dtype(
    [
        ("word", np.int32),
        ("block", np.int32),
        ("homozygous", np.uint32),  # The bits of the step's homozygous calls,
        ("alleles", np.uint32),  # and their alleles.
        ("open", np.uint32),  # The bit of its open marker, or 0.
        ("heterozygous", np.bool_),
        ("jump", np.float32),  # The probability of leaving a donor since the step before.
        ("morgans", np.float32),
    ],
    align=True,
)


@kernel
def aligned_floats(size: int) -> np.ndarray:
    """Return room for float32 numbers that starts on a cache line."""
    room = np.empty(size + LANES, np.float32)
    start = -np.int64(room.ctypes.data) % 64 // 4
    return room[start : start + size]


@kernel
def make_steps(calls: np.ndarray, morgans: np.ndarray, block_words: int, rate: float, fill: bool) -> np.ndarray:
    """`calls` are the animal's two planes (see `packed`) as uint32. No-calls are open markers if `fill` is set."""
    steps = np.zeros(len(morgans), STEP)
    count, closed, start = 0, True, 0.0
    for marker in range(len(morgans)):
        word, bit = marker // WORD, np.uint32(1 << marker % WORD)
        homozygous, high = calls[0, word] & bit, calls[1, word] & bit
        if high and not homozygous and not fill:
            continue
        if closed or word != steps[count - 1].word or morgans[marker] - start > LONGEST_STEP:
            start = morgans[marker]
            count += 1
        step = steps[count - 1]
        step.word = word
        step.block = word // block_words
        step.morgans = morgans[marker]
        step.homozygous |= homozygous
        step.alleles = calls[1, word]
        step.open = bit ^ homozygous
        step.heterozygous = (homozygous | high) == 0
        closed = homozygous == 0
    for s in range(1, count):
        expected = rate * (steps[s].morgans - steps[s - 1].morgans)
        steps[s].jump = max(expected / (1 + expected), 1e-5)
    return steps[:count]


@kernel
def look_back(
    steps: np.ndarray,
    donors: np.ndarray,
    alleles: np.ndarray,
    prior: np.ndarray,
    phased: np.ndarray,
    first: np.ndarray,
    later: np.ndarray,
) -> None:
    """Fill `later[s, chain, slot]`, the likelihood of the chain's alleles after step s given its donor at s.

    `first` is the first haplotype, of which only the `phased` heterozygous markers count.
    """
    n_slots = len(prior)
    one, error = splat(1.0), splat(ERROR)
    later[len(steps) - 1] = 1
    for s in range(len(steps) - 1, 0, -1):
        step = steps[s]
        known = step.open & phased[step.word]
        homozygous, called = splat(step.homozygous), splat(step.alleles)
        bit, own = splat(np.uint32(known)), splat(first[step.word])
        sum_a = sum_b = splat(0.0)
        here, before = 2 * s * n_slots, 2 * (s - 1) * n_slots
        for k in range(0, n_slots, LANES):
            offered = load(alleles, step.word * n_slots + k)
            fit = choose(nonzero((offered ^ called) & homozygous), error, one)
            unlike = (offered ^ own) & bit
            a = load(later, here + k) * choose(nonzero(unlike), fit * error, fit)
            b = load(later, here + n_slots + k) * choose(nonzero(unlike ^ bit), fit * error, fit)
            store(later, before + k, a)
            store(later, before + n_slots + k, b)
            sum_a = sum_a + a * load(prior, k)
            sum_b = sum_b + b * load(prior, k)
        stay = np.float32(1) - step.jump
        stay_a, stay_b, jump = splat(stay / total(sum_a)), splat(stay / total(sum_b)), splat(step.jump)
        for k in range(0, n_slots, LANES):
            replaced = _replaced(donors, steps[s - 1].block, step.block, k)
            store(later, before + k, choose(replaced, jump, load(later, before + k) * stay_a + jump))
            store(
                later, before + n_slots + k, choose(replaced, jump, load(later, before + n_slots + k) * stay_b + jump)
            )


@inlined
def _replaced(donors: np.ndarray, block: int, next_block: int, slot: int) -> int:
    """Say which of 16 slots change their donor between two blocks. A chain cannot stay in those."""
    n_slots = donors.shape[1]
    return nonzero(load(donors, block * n_slots + slot) ^ load(donors, next_block * n_slots + slot))


@kernel
def rephase(
    steps: np.ndarray,
    donors: np.ndarray,
    alleles: np.ndarray,
    prior: np.ndarray,
    later: np.ndarray,
    haplotypes: np.ndarray,
    draws: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Walk along the chromosome, and settle each open marker in `haplotypes` given all else.

    At each, the chains may also exchange all that follows, which undoes a wrong switch of phase. With `draws`, a
    uniform number a step, the choice is a Gibbs sample; with none it is the likeliest. Unless `weights` is empty,
    `weights[chain, s]` gets the chain's posterior probability of each slot.
    """
    n_slots = len(prior)
    zero, one, error = splat(0.0), splat(1.0), splat(ERROR)
    chains = aligned_floats(2 * n_slots).reshape(2, n_slots)
    chains[0] = chains[1] = prior
    total_a = total_b = np.float32(1)
    exchanged = 0
    odds = np.empty(8, np.float32)
    for s in range(len(steps)):
        step = steps[s]
        homozygous, called, bit = splat(step.homozygous), splat(step.alleles), splat(step.open)
        stay = np.float32(1) - step.jump
        stay_a, stay_b, jump = splat(stay / total_a), splat(stay / total_b), splat(step.jump)
        # ax1 is the likelihood that chain a has a donor with allele 1 here and goes on as stored chain x does.
        ax0 = ax1 = ay0 = ay1 = bx0 = bx1 = by0 = by1 = zero
        for k in range(0, n_slots, LANES):
            offered = load(alleles, step.word * n_slots + k)
            fit = choose(nonzero((offered ^ called) & homozygous), error, one)
            arrivals = jump * load(prior, k)
            replaced = _replaced(donors, steps[max(s - 1, 0)].block, step.block, k)
            a = choose(replaced, arrivals, load(chains, k) * stay_a + arrivals) * fit
            b = choose(replaced, arrivals, load(chains, n_slots + k) * stay_b + arrivals) * fit
            store(chains, k, a)
            store(chains, n_slots + k, b)
            x, y = load(later, 2 * s * n_slots + k), load(later, (2 * s + 1) * n_slots + k)
            ones = nonzero(offered & bit)
            ax0, ax1 = choose(ones, ax0, ax0 + a * x), choose(ones, ax1 + a * x, ax1)
            ay0, ay1 = choose(ones, ay0, ay0 + a * y), choose(ones, ay1 + a * y, ay1)
            bx0, bx1 = choose(ones, bx0, bx0 + b * x), choose(ones, bx1 + b * x, bx1)
            by0, by1 = choose(ones, by0, by0 + b * y), choose(ones, by1 + b * y, by1)
        allele_a = allele_b = 0
        if step.open:
            _pair_odds(odds, 0, _copied(ax0, ax1), _copied(by0, by1), step.heterozygous)
            _pair_odds(odds, 4, _copied(ay0, ay1), _copied(bx0, bx1), step.heterozygous)
            choice = _drawn(odds, draws[s]) if len(draws) else _likeliest(odds)
            exchanged, allele_a, allele_b = choice >> 2, choice >> 1 & 1, choice & 1
            haplotypes[0, step.word] = haplotypes[0, step.word] & ~step.open | step.open * allele_a
            haplotypes[1, step.word] = haplotypes[1, step.word] & ~step.open | step.open * allele_b
        own_a, own_b = splat(haplotypes[0, step.word]), splat(haplotypes[1, step.word])
        known = splat(np.uint32(step.open * step.heterozygous))
        sum_a = sum_b = zero
        for k in range(0, n_slots, LANES):
            offered = load(alleles, step.word * n_slots + k)
            a = load(chains, k) * choose(nonzero((offered ^ own_a) & known), error, one)
            b = load(chains, n_slots + k) * choose(nonzero((offered ^ own_b) & known), error, one)
            store(chains, k, a)
            store(chains, n_slots + k, b)
            sum_a, sum_b = sum_a + a, sum_b + b
        total_a, total_b = total(sum_a), total(sum_b)
        if len(weights):
            _posterior(weights, s * n_slots, chains, 0, later, (2 * s + exchanged) * n_slots)
            _posterior(weights, (len(steps) + s) * n_slots, chains, n_slots, later, (2 * s + 1 - exchanged) * n_slots)


@inlined
def _copied(zeros: np.ndarray, ones: np.ndarray) -> tuple[float, float]:
    """Return the likelihoods of alleles 0 and 1, from those of donors with them."""
    zero, one = total(zeros), total(ones)
    return zero + np.float32(ERROR) * one, one + np.float32(ERROR) * zero


@inlined
def _pair_odds(odds: np.ndarray, at: int, a: tuple[float, float], b: tuple[float, float], heterozygous: bool) -> None:
    odds[at] = 0 if heterozygous else a[0] * b[0]
    odds[at + 1] = a[0] * b[1]
    odds[at + 2] = a[1] * b[0]
    odds[at + 3] = 0 if heterozygous else a[1] * b[1]


@inlined
def _likeliest(odds: np.ndarray) -> int:
    choice, best = 0, odds[0]
    for k in range(1, 8):
        choice = k if odds[k] > best else choice
        best = max(best, odds[k])
    return choice


@inlined
def _drawn(odds: np.ndarray, draw: float) -> int:
    for k in range(1, 8):
        odds[k] += odds[k - 1]
    choice = 0
    for k in range(7):
        choice += odds[k] <= draw * odds[7]
    return choice


@inlined
def _posterior(weights: np.ndarray, to: int, chains: np.ndarray, chain: int, later: np.ndarray, at: int) -> None:
    n_slots = chains.shape[1]
    evidence = splat(0.0)
    for k in range(0, n_slots, LANES):
        evidence = evidence + load(chains, chain + k) * load(later, at + k)
    scale = splat(np.float32(1) / total(evidence))
    for k in range(0, n_slots, LANES):
        store(weights, to + k, load(chains, chain + k) * load(later, at + k) * scale)


@kernel
def allele_probabilities(
    steps: np.ndarray, alleles: np.ndarray, prior: np.ndarray, weights: np.ndarray, morgans: np.ndarray
) -> np.ndarray:
    """Return Σ_slot weight × allele at every marker, from the slots' `weights` at each step, which sum to 1.

    They are interpolated between the steps on either side, and give way to the prior far from both.
    """
    n_slots = len(prior)
    probabilities = np.empty(len(morgans), np.float32)
    following = 0
    for marker in range(len(morgans)):
        while following < len(steps) and steps[following].morgans < morgans[marker]:
            following += 1
        left, right = max(following - 1, 0), min(following, len(steps) - 1)
        to_left = CROSSOVERS * (morgans[marker] - steps[left].morgans) if following else 1e9
        to_right = CROSSOVERS * (steps[right].morgans - morgans[marker]) if following < len(steps) else 1e9
        lost = to_left / (1 + to_left) * to_right / (1 + to_right)
        of_right = (1 - lost) * to_left / (to_left + to_right)
        of_left = 1 - lost - of_right
        bit = splat(np.uint32(1 << marker % WORD))
        found = splat(0.0)
        for k in range(0, n_slots, LANES):
            weight = load(weights, left * n_slots + k) * splat(of_left) + load(prior, k) * splat(lost)
            weight = weight + load(weights, right * n_slots + k) * splat(of_right)
            found = choose(nonzero(load(alleles, marker // WORD * n_slots + k) & bit), found + weight, found)
        probabilities[marker] = total(found)
    return probabilities
