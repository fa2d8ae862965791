"""Sample checks on animals that are scored: against the model's herd book as it is now, or else the model's animals."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from app.contracts import samples as codes
from app.contracts.errors import NotFoundError
from app.contracts.roles import Role
from app.contracts.samples import Finding
from app.core.errors import InputError
from app.core.genotypes.fingerprints import Fingerprinter
from app.core.genotypes.sample_checks import check_samples
from app.core.genotypes.samples import KnownSamples
from app.core.genotypes.sets import Genotypes
from app.features.herdbooks.loading import load_ledger
from app.features.models.service import LoadedModel
from app.runtime.store.store import Store

FLAGS = (codes.PARENT_CONFLICT, codes.SEX_CONFLICT)
N_QUOTED = 5  # Doubts that warnings repeat.


@dataclass(frozen=True)
class SampleChecks:
    flags: dict[str, list[str]]  # By animal.
    findings: list[Finding]  # Those that the caller may read.

    @property
    def warnings(self) -> list[str]:
        """Swaps come first, each once."""
        doubts = [item for item in self.findings if item["code"] not in (codes.PARENT_FOUND, codes.DUPLICATE)]
        doubts.sort(key=lambda item: item["code"] != codes.SWAP)
        distinct: dict[tuple[str, frozenset[str]], str] = {}
        for item in doubts:
            distinct.setdefault((item["code"], frozenset([item["animal_id"], *item["others"]])), item["text"])
        texts = list(distinct.values())
        if len(texts) > N_QUOTED:
            return [*texts[:N_QUOTED], f"The sample checks have {len(texts) - N_QUOTED:,} more doubts."]
        return texts


def check_animals(
    store: Store, models: Sequence[LoadedModel], genotypes: Genotypes, *, role: Role, skipped: Collection[int] = ()
) -> SampleChecks:
    """A predict key gets the flags, and swaps among its own animals: the rest names the herd's, or quotes its records.

    `skipped` are rows whose calls the models could not use.
    """
    may_read = role.includes(Role.TRAIN)
    found: dict[tuple[str, ...], Finding] = {}
    for fingerprinter, known in _references(store, models):
        with suppress(InputError):  # A herd book's first chip may name its alleles otherwise than the model's.
            prints = fingerprinter(genotypes).without(np.array(list(skipped), int))
            samples = known.recorded(genotypes.animals, prints, genotypes.parents)
            for item in check_samples(samples, known, search=may_read):
                found.setdefault((item["animal_id"], item["code"], *item["others"]), item)
    findings = [item for item in found.values() if may_read or item["code"] == codes.SWAP]
    return SampleChecks(flags_of(found.values()), findings)


def flags_of(findings: Iterable[Finding], among: Collection[str] = FLAGS) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = defaultdict(list)
    for item in findings:
        if item["code"] in among and item["code"] not in flags[item["animal_id"]]:
            flags[item["animal_id"]].append(item["code"])
    return dict(flags)


def _references(store: Store, models: Sequence[LoadedModel]) -> list[tuple[Fingerprinter, KnownSamples]]:
    """Models of the same data need one check between them."""
    references = {}
    for loaded in models:
        request = loaded.request
        source = request.get("herdbook") or (*request["genotypes"], request.get("pedigree"))
        if source not in references and (reference := _of_herdbook(store, loaded) or loaded.model.checker):
            references[source] = reference
    return list(references.values())


def _of_herdbook(store: Store, loaded: LoadedModel) -> tuple[Fingerprinter, KnownSamples] | None:
    if name := loaded.request.get("herdbook"):
        with suppress(NotFoundError):  # It has just been deleted, with the model.
            ledger = load_ledger(store, name)
            if ledger.standard and len(ledger.samples):
                return ledger.standard.fingerprinter, ledger.known
    return None
