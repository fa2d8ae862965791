"""Adding genotypes to a herd book."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from app.contracts.flags import MEANINGS
from app.contracts.samples import SAMPLES_DISAGREE, Finding, finding
from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.chips import sparse_chips
from app.core.genotypes.fingerprints import Fingerprints
from app.core.genotypes.marker_names import match_markers, named_after
from app.core.genotypes.regenotyped import MIN_CALL_RATE
from app.core.genotypes.sample_checks import check_samples
from app.core.genotypes.sets import Genotypes
from app.core.names import examples, grouped
from app.features.herdbooks.arrival import Arrival
from app.features.herdbooks.ledger import BatchSamples, Ledger
from app.features.herdbooks.standard import Standard
from app.features.herdbooks.tables import Batch

DOUBTFUL_FLAGS = ("failed_sample", "markers_disagree", "allele_mismatch")


def add_genotypes(ledger: Ledger, batch: Batch, new: Genotypes, load: Callable[[Batch], Genotypes]) -> Arrival:
    """`load` reads an earlier batch's calls, which are needed only when the fingerprints' markers change."""
    if ledger.standard and all(held.id != ledger.standard.origin for held in ledger.batches):  # It was withdrawn.
        ledger = replace(ledger, standard=None)
    call_rates, widths = _own_chips(new)
    with _as_misfit(batch):
        misfits, warnings = _misfits(ledger.standard, new)
        is_suited = ledger.standard is not None and ledger.standard.suits(new, len(ledger.samples) + len(new.animals))
        prints: dict[str, Fingerprints] = {}
        if not is_suited:
            ledger, prints = _with_new_standard(ledger, batch.id, new, load)
        standard = ledger.standard
        assert standard is not None
        own = standard.fingerprinter(new)
    for row in np.flatnonzero(call_rates < MIN_CALL_RATE).tolist():
        text = f"{new.animals[row]} has a call rate of {call_rates[row]:.0%}. Training leaves out any under 90%."
        misfits[row] = finding(new.animals[row], "low_call_rate", text)
    unusable = [row for row, item in misfits.items() if item["code"] in ("does_not_fit", "failed_sample")]
    prints[batch.id] = own.without(np.array(unusable, int))

    samples = BatchSamples(new.animals, new.parents, call_rates, widths, prints[batch.id])
    after = ledger.extended([(batch, samples)])
    repeats, changes, set_aside = _regenotyped(after, len(ledger.samples))
    state = {
        "samples": {"animals": new.animals, "parents": new.parents, "call_rates": call_rates, "widths": widths},
        "prints": {id: list(pair) for id, pair in prints.items()},
        "standard": None if is_suited else standard.to_state(),
    }
    checks = set_aside + _checked(ledger, after, samples) + list(misfits.values())
    n_changed = len(changes) + len(set_aside)
    return Arrival(after, len(new.animals) - repeats, n_changed, repeats - n_changed, changes, checks, warnings, state)


@contextmanager
def _as_misfit(batch: Batch) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{batch.name} cannot join the herd book's genotypes, its reference. {error}") from None


def _own_chips(genotypes: Genotypes) -> tuple[np.ndarray, np.ndarray]:
    """Return each animal's call rate on its own chip, and that chip's number of markers."""
    n_markers = len(genotypes.markers)
    widths = np.full(len(genotypes.animals), n_markers)
    for rows, columns in sparse_chips(genotypes.calls, n_markers):
        widths[rows] = len(columns)
    n_called = n_markers - packed.row_counts(genotypes.calls, n_markers)[:, packed.MISSING]
    return n_called / widths, widths


def _misfits(standard: Standard | None, new: Genotypes) -> tuple[dict[int, Finding], list[str]]:
    """Return the samples that do not fit the herd book's frequencies and linkage, by row, and any word on them all."""
    if standard is None:
        return {}, []
    ours = standard.animals.markers
    n_found = standard.fingerprinter.n_found(new.markers)
    if not n_found and (match_markers(ours, named_after(new.markers, ours, ours.names)) < 0).all():
        theirs = examples(new.markers.names)
        raise InputError(f"They have no marker name in common: it has {theirs}; they have {examples(ours.names)}.")
    if standard.aligner is None:
        return {}, []
    try:
        aligned = standard.aligner.align(new)
    except InputError as error:
        misfits = {
            row: finding(animal, "does_not_fit", f"{animal} came in a file that does not fit the herd book.")
            for row, animal in enumerate(new.animals.tolist())
        }
        return misfits, [f"Training may refuse this batch; if so, withdraw it. {error}"]
    misfits = {}
    for row, (animal, flags) in enumerate(zip(new.animals.tolist(), aligned.flags, strict=True)):
        doubtful = [flag for flag in DOUBTFUL_FLAGS if flag in flags]
        if row in aligned.rejections:
            misfits[row] = finding(animal, "does_not_fit", f"{animal}: {aligned.rejections[row]}")
        elif doubtful:
            misfits[row] = finding(animal, doubtful[0], f"{animal}: {MEANINGS[doubtful[0]]}")
    return misfits, []


def _with_new_standard(
    ledger: Ledger, origin: str, new: Genotypes, load: Callable[[Batch], Genotypes]
) -> tuple[Ledger, dict[str, Fingerprints]]:
    """Choose the markers again, and take the earlier batches' fingerprints on them. One set is in memory at a time."""
    earlier = [batch for batch in ledger.batches if batch.kind == "genotypes"]
    standard = Standard.chosen(origin, new, map(load, earlier), ledger.standard)
    prints = {batch.id: standard.fingerprinter(load(batch)) for batch in earlier}
    samples = replace(ledger.samples, prints=Fingerprints.joined([Fingerprints.blank(0), *prints.values()]))
    return replace(ledger, standard=standard, samples=samples.judged(samples.owners)), prints


def _regenotyped(ledger: Ledger, n_before: int) -> tuple[int, list[Finding], list[Finding]]:
    """Return how many new samples are of animals that had one, those that were merged, and those that disagree."""
    samples = ledger.samples
    again = np.intersect1d(samples.owners[n_before:], samples.owners[:n_before])
    rows = np.flatnonzero(np.isin(samples.owners, again))
    merged, disagreeing = [], []
    for own in grouped(rows, samples.owners[rows]):
        animal = ledger.register.population.animals[samples.owners[own[0]]]
        *earlier, latest = own.tolist()
        is_copy = [
            np.array_equal(samples.prints.calls[row], samples.prints.calls[latest])
            and (samples.call_rates[row], samples.widths[row]) == (samples.call_rates[latest], samples.widths[latest])
            for row in earlier
        ]
        if any(is_copy):
            continue
        files = examples([ledger.batches[place].name for place in samples.batches[earlier].tolist()])
        if samples.used[own].all():
            merged.append(finding(animal, "regenotyped", f"{animal} was genotyped before, in {files}: merged."))
        elif samples.used[latest]:
            text = f"{animal} was genotyped before, in {files}. This sample stands, and a poorer one is set aside."
            merged.append(finding(animal, "regenotyped", text))
        elif samples.used[own].any():
            text = f"This sample of {animal} is set aside in favour of a better one, in {files}."
            disagreeing.append(finding(animal, SAMPLES_DISAGREE, text))
        else:
            text = (
                f"This sample of {animal} disagrees with that in {files}. Both are set aside until a third sample "
                "decides, or one batch is withdrawn."
            )
            disagreeing.append(finding(animal, SAMPLES_DISAGREE, text))
    return len(again), merged, disagreeing


def _checked(before: Ledger, after: Ledger, new: BatchSamples) -> list[Finding]:
    """Check the new samples, and those of their offspring that came first, against the samples that there were."""
    register = after.register
    standing = before.samples.standing(len(register))
    known = replace(after.known, prints=before.samples.prints, owners=before.samples.owners, standing=standing)
    rows = register.rows_of(new.animals)
    offspring = standing[np.setdiff1d(register.progeny_of(rows[standing[rows] < 0]), rows)]
    samples = known.recorded(new.animals, new.prints).followed_by(known.take(offspring[offspring >= 0]))
    return [item for item in check_samples(samples, known, search=True) if item["code"] != SAMPLES_DISAGREE]
