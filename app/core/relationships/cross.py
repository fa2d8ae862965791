"""Z′WZ, the markers' products with one another, for equations in marker space."""

import numpy as np
from scipy import sparse

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.kernels.parallel import spans
from app.core.kernels.simd import LANES
from app.core.relationships import gap_sums
from app.core.relationships.products import add_products

BATCH = 8192  # Animals that are decoded at a time.


def cross_product(z: Centred, weights: np.ndarray) -> np.ndarray:
    """Return Z′ diag(weights) Z as float32. Equal weights allow integer products, which are five times as quick."""
    if np.ptp(weights) <= 1e-9 * weights.max():
        C = _unweighted(z)
        C *= np.float32(weights[0])
        return C
    C = np.zeros((z.n_markers, z.n_markers), np.float32)
    for span in spans(len(z), BATCH):
        Z = z.take(span).dense()
        Z *= np.sqrt(weights[span, None]).astype(np.float32)
        C += Z.T @ Z
    return C


def sparse_times(B: sparse.csr_array, z: Centred) -> np.ndarray:
    """Return BZ: by passes over the packed calls if B has few rows, and otherwise by decoding them."""
    if B.shape[0] <= 4 * LANES:
        return z.transposed_times(B.T.toarray()).T
    by_animal = B.tocsc()
    product = np.zeros((B.shape[0], z.n_markers))
    for span in spans(len(z), BATCH):
        product += by_animal[:, span] @ z.take(span).dense()
    return product


def _unweighted(z: Centred) -> np.ndarray:
    """In the terms of `gram`, Z′Z = S′S + T + T′, with T = μ(nμ / 2 − S′1)′ + E′W."""
    m = z.n_markers
    by_marker = packed.transpose(z.calls, m)
    centres = z.centres[:m]
    counts = packed.row_counts(by_marker, len(z))
    T = gap_sums.by_marker(z, by_marker)
    T += (len(z) * centres / 2 - (counts[:, 2] - counts[:, 0])).astype(np.float32)
    T *= centres[:, None]
    add_products(by_marker, by_marker, T, T, (np.zeros(m), np.zeros(m)), 1.0)
    return T
