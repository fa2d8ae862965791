"""Pedigree BLUP and single-step as the textbooks write them: dense matrices, inverted outright."""

import numpy as np

from tests.core.herds import codes_of, plain_g


def tabular(parents):
    """A, for animals that come after their parents."""
    A = np.zeros((len(parents) + 1,) * 2)  # The last row and column stand for an unknown parent.
    for i, (sire, dam) in enumerate(parents):
        A[i, :i] = A[:i, i] = (A[sire, :i] + A[dam, :i]) / 2
        A[i, i] = 1 + A[sire, dam] / 2
    return A[:-1, :-1]


def h_inverse(A, genotyped, G, polygenic_share):
    """Aguilar et al. (2010), with G centred on the founders by least squares and scaled to A₂₂'s spread."""
    A22 = A[np.ix_(genotyped, genotyped)]
    weights = np.linalg.inv(A22).sum(axis=0)
    centring = np.eye(len(G)) - weights / weights.sum()
    a, b = 1 / weights.sum(), (np.diag(A22).mean() - A22.mean()) / (np.diag(G).mean() - G.mean())
    G = centring @ G @ centring.T
    inverse = np.linalg.inv(A)
    blended = (1 - polygenic_share) * (a + b * G) + polygenic_share * A22
    inverse[np.ix_(genotyped, genotyped)] += np.linalg.inv(blended) - np.linalg.inv(A22)
    return inverse


def h_inverse_of(programme, polygenic_share):
    genotyped = np.searchsorted(programme.pedigree.animals, programme.genotypes.animals)
    codes = codes_of(programme.genotypes)
    G = plain_g(codes[:, np.ptp(codes, axis=0) > 0])
    return h_inverse(tabular(programme.pedigree.parents), genotyped, G, polygenic_share)


def henderson(y, X, designs, precisions, residual_precision):
    """Solve the mixed-model equations. Return the first random term's solutions and their error variances."""
    W = np.hstack([X, *designs])
    C = W.T @ residual_precision @ W
    start = X.shape[1]
    for precision in precisions:
        C[start : start + len(precision), start : start + len(precision)] += precision
        start += len(precision)
    inverse = np.linalg.inv(C)
    first = slice(X.shape[1], X.shape[1] + designs[0].shape[1])
    return (inverse @ (W.T @ (residual_precision @ y)))[first], np.diag(inverse)[first]


def dummies(labels):
    return 1.0 * (labels[:, None] == np.unique(labels))
