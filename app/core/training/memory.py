"""The memory that fitting takes, estimated from sizes alone, so that a job too large is refused before it starts."""

from app.core.methods.base import Method
from app.core.mixed.average_information import EXACT_SIZE
from app.core.mixed.fixed import n_dense_levels
from app.core.mixed.herd_reliability import MAX_EXACT_ANIMALS, MAX_EXACT_INFORMED
from app.core.mixed.mean_records import MAX_LEVELS
from app.core.mixed.reliability import N_MARKERS
from app.core.mixed.system import n_probes
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records

PROCESS_BYTES = 400 * 2**20  # The interpreter, the libraries and the compiled kernels.
BYTES_PER_RECORD = 1500  # Designs, and their copies in folds.
BYTES_PER_ANIMAL = 800  # Of a pedigree: its text, its index and the evaluation.
LANCZOS_STEPS = 60  # Each keeps its vectors, in single precision.
WORKING_VECTORS = 12  # Of conjugate gradients and of a product with V.


def peak_bytes(methods: list[Method], records: Records, n_covered: int | None, n_in_pedigree: int) -> int:
    """`n_covered` is the side of G, 0 in marker space, and None without genotypes. Inputs are not counted."""
    traits = Traits([records, *records.helpers.values()])
    n_traits = len(traits.parts)
    n_records = sum(len(part) for part in traits.parts)
    n_terms = 2 + len(traits.random_columns) + traits.repeated
    n_parameters = n_terms * n_traits * (n_traits + 1) // 2

    if n_covered is None:
        side = 0
    elif n_covered == 0:
        side = 2 * N_MARKERS
    else:
        side = n_covered * n_traits
    holds_kernels = n_covered and any(method.needs_gram or method.uses_kernels for method in methods)
    copies = 10 if holds_kernels else 6
    relationships = 4 * copies * side**2

    has_matrices = bool(n_covered) or n_in_pedigree > 0
    n_columns = 1 + n_probes(n_records, has_matrices=has_matrices)
    vectors = n_columns * (n_parameters + WORKING_VECTORS + 2 * n_traits) + WORKING_VECTORS * n_parameters
    by_iteration = n_records * (BYTES_PER_RECORD + 8 * vectors)
    if not records.repeated:  # The trait alone may then be fitted by Lanczos.
        n_starts = 1 + n_probes(len(records), has_matrices=has_matrices)
        by_iteration += 4 * LANCZOS_STEPS * n_starts * len(records)
    by_inverse = 8 * (n_terms + 5) * min(n_records, EXACT_SIZE) ** 2

    sizes = [len(effect.levels) for part in traits.parts for effect in part.effects]
    dense_levels = sum(n_dense_levels(part.effects) for part in traits.parts)
    listed_levels = sum(size for size in sizes if size <= MAX_LEVELS)  # Those that reliabilities account for exactly.
    effects = 40 * max(dense_levels**2, listed_levels * (listed_levels + side // 2))
    pedigree = n_in_pedigree * (BYTES_PER_ANIMAL + 32 * n_columns * n_traits)
    if n_in_pedigree <= MAX_EXACT_ANIMALS:
        pedigree += 24 * n_in_pedigree * min(n_records + (n_covered or 0), MAX_EXACT_INFORMED)
    return PROCESS_BYTES + pedigree + relationships + max(by_iteration, by_inverse) + effects
