"""Time the kernels at 5,024 × 42,551, beside float32 BLAS and beside reading the packed calls once.

python -m benchmarks.kernels
"""

import timeit
from collections.abc import Callable

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.kernels.parallel import N_CORES, in_parallel
from app.core.relationships.gram import gram
from app.core.simulation import simulate_herd

N_ANIMALS, N_MARKERS = 5024, 42_551


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def main() -> None:
    whole, z = (
        Centred(simulate_herd(N_ANIMALS, N_MARKERS, missing=share).genotypes.calls, np.full(N_MARKERS, 0.4))
        for share in (0, 0.01)
    )
    Z, calf = z.dense(), Centred(packed.take_rows(z.calls, np.arange(1)), z.frequencies)
    B, A = np.ones((N_MARKERS, 16), np.float32), np.ones((N_ANIMALS, 16), np.float32)
    reading = seconds(lambda: in_parallel(np.bitwise_or.reduce, np.array_split(z.calls.ravel(), N_CORES)))
    kernels = {
        "G, no missing calls": (lambda: gram(whole), lambda: Z @ Z.T),
        "G, 1% missing": (lambda: gram(z), lambda: Z @ Z.T),
        "one animal's row of G": (lambda: gram(calf, z), lambda: Z @ Z[0]),
        "Z times 16 columns": (lambda: z.times(B), lambda: Z @ B),
        "Z′ times 16 columns": (lambda: z.transposed_times(A), lambda: Z.T @ A),
    }
    print("| kernel | ms | float32 BLAS, ms | times faster | times one reading |\n" + "| --- " * 5 + "|")
    for name, pair in kernels.items():
        ours, blas = map(seconds, pair)
        print(f"| {name} | {1e3 * ours:,.1f} | {1e3 * blas:,.1f} | {blas / ours:.1f} | {ours / reading:,.1f} |")


if __name__ == "__main__":
    main()
