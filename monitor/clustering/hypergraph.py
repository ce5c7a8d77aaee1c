"""YACHT's hypergraph: a hyperedge for each base cluster, widened by random walks and weighted by entropy."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array
from scipy.special import entr

from monitor.arrays import Floats, Ints
from monitor.clustering.labels import incidence

THETA = 0.4
"""The scale of entropy, for each member, over which a hyperedge's weight falls by a factor of e."""
WALK_LENGTH = 10


@dataclass(frozen=True)
class Hypergraph:
    """Its vertices are groups of cells on which every member agrees, and each counts as often as it has cells."""

    h: csr_array
    """Vertices x hyperedges, 1 for membership: the transpose of the paper's H."""
    sizes: Floats
    """The cells in each vertex."""
    n_members: int

    def totals(self, labels: Ints) -> Floats:
        """Clusters x hyperedges: how many cells each cluster of a labelling of the vertices has in each hyperedge."""
        return cross(incidence(labels[:, None]), self.sizes, self.h)

    @cached_property
    def overlaps(self) -> Floats:
        """The cells that each pair of hyperedges shares. The diagonal holds their sizes."""
        return cross(self.h, self.sizes, self.h)

    @cached_property
    def weights(self) -> Floats:
        """1 for a hyperedge that no member splits, and nearer 0 the more the members do."""
        bits = entr(self.overlaps / self.overlaps.diagonal()[:, None]).sum(axis=1) / np.log(2)
        return np.exp(-bits / (THETA * self.n_members))

    @property
    def affinities(self) -> Floats:
        """How much it says of two cells that they share a hyperedge: its weight over its size, as in the Laplacian."""
        return self.weights / self.overlaps.diagonal()

    def walk_similarity(self) -> Floats:
        """For each pair of hyperedges, the cosine between the random walks that start from them."""
        edge_sizes = self.overlaps.diagonal()
        jaccard = self.overlaps / (edge_sizes[:, None] + edge_sizes - self.overlaps)
        np.fill_diagonal(jaccard, 0)
        step = jaccard / nonzero(jaccard.sum(axis=1))[:, None]
        walk, meetings = step, step @ step.T
        for _ in range(WALK_LENGTH - 1):
            walk = walk @ step
            meetings += walk @ walk.T
        lengths = nonzero(np.sqrt(meetings.diagonal()))
        similarity = meetings / np.outer(lengths, lengths)
        np.fill_diagonal(similarity, 1)
        return similarity

    def enhanced(self, alpha: float) -> Self:
        """Each hyperedge becomes the union of all whose walk similarity to it is at least `alpha`."""
        return replace(self, h=(self.h @ csr_array(self.walk_similarity() >= alpha)).sign())

    def sample(self, n_cells: int, rng: np.random.Generator) -> Self:
        """The hypergraph of cells drawn with replacement. It keeps every hyperedge, though some may be left empty."""
        drawn = rng.multinomial(n_cells, self.sizes / self.sizes.sum())
        return replace(self, h=self.h[drawn > 0], sizes=drawn[drawn > 0].astype(float))


def collapse(base_labels: Ints) -> tuple[Hypergraph, Ints]:
    """The hypergraph of the distinct rows, in lexicographic order, and each cell's vertex in it."""
    order = np.lexsort(base_labels.T[::-1])
    rows = base_labels[order]
    is_first = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    vertex = np.empty_like(order)
    vertex[order] = np.cumsum(is_first) - 1
    return Hypergraph(incidence(rows[is_first]), np.bincount(vertex).astype(float), base_labels.shape[1]), vertex


def cross(a: csr_array, sizes: Floats, b: csr_array) -> Floats:
    """The product a' b as a sum over cells, where a row of each stands for `sizes` of them."""
    return (a.T.tocsr() @ diags_array(sizes) @ b).toarray()


def nonzero(divisors: ArrayLike) -> Floats:
    """Makes non-negative divisors safe, such that 0 / 0 is 0."""
    return np.maximum(divisors, 1e-12)
