"""Several samples of one animal: merged where nearly all their calls agree, and otherwise set aside."""

import numpy as np

from app.core.genotypes import packed

MAX_DISCORDANCE = 0.03  # Between two samples of one animal. Parent and offspring differ at ten times as many calls.
MIN_CALL_RATE = 0.9  # A sample with fewer may have failed, and has no say against a sound one.
MAX_COMPARED = 20  # The best of one animal's samples; a lab's control animal has hundreds.


def believed(calls: np.ndarray, n_markers: int, call_rates: np.ndarray) -> np.ndarray:
    """Mark those of one animal's samples that stand for it.

    They are the ones that agree with most of the sound samples, and none if there is no such majority. A sample that
    was sent twice has one vote.
    """
    everywhere = packed.mask(np.ones(n_markers, bool))
    sound = np.flatnonzero(call_rates >= MIN_CALL_RATE)
    if not len(sound):
        sound = np.flatnonzero(call_rates == call_rates.max())
    distinct = {calls[row].tobytes(): row for row in sound.tolist()}
    voters = [distinct[content] for content in sorted(distinct)[:MAX_COMPARED]]
    votes = np.zeros(len(calls), int)
    for voter in voters:
        both, unequal = _overlap(calls, calls[voter], everywhere)
        votes += _count(unequal) <= MAX_DISCORDANCE * _count(both)
    return (2 * votes > len(voters)) & (call_rates >= call_rates[sound].min())


def erase_disputed(calls: np.ndarray, n_markers: int, widths: np.ndarray) -> np.ndarray:
    """Return one animal's samples without the calls that another disputes, unless that is from a sparser chip."""
    everywhere = packed.mask(np.ones(n_markers, bool))
    disputed = np.zeros((len(calls), calls.shape[2]), np.uint64)
    for row in range(len(calls)):
        _, unequal = _overlap(calls[widths >= widths[row]], calls[row], everywhere)
        disputed[row] = np.bitwise_or.reduce(unequal)
    return np.stack([calls[:, 0] & ~disputed, calls[:, 1] | disputed], axis=1)


def _overlap(calls: np.ndarray, other: np.ndarray, everywhere: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bits of the markers that both have a call at, and of those where the calls differ."""
    homozygous, high = calls[..., 0, :], calls[..., 1, :]
    both = (homozygous | ~high) & (other[0] | ~other[1]) & everywhere
    return both, ((homozygous ^ other[0]) | (high ^ other[1])) & both


def _count(bits: np.ndarray) -> np.ndarray:
    return np.bitwise_count(bits).sum(axis=-1, dtype=np.int64)
