"""Label matrices: how they are checked, and the sparse form in which SEA and YACHT work on them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from monitor.arrays import Ints
from monitor.errors import MonitorError

UNLABELLED = -1


class CannotCluster(MonitorError, ValueError):
    """An argument has the wrong shape, type or range."""


def as_integers(values: ArrayLike, name: str, ndim: int) -> Ints:
    """`values` as a non-empty integer array of `ndim` dimensions. Whole floats, as MATLAB writes labels, will do."""
    shape = "a vector with one entry a cell" if ndim == 1 else "a matrix with a row a cell and a column a clustering"
    try:
        array = np.asarray(values)
    except ValueError:
        raise CannotCluster(f"{name} has rows of different lengths: pass {shape}") from None
    if array.ndim != ndim or array.size == 0:
        raise CannotCluster(f"{name} has shape {array.shape}: pass {shape}, and not an empty one")
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind in "bf" and np.all((np.abs(array) < np.float64(2**63)) & (array == np.trunc(array))):
        return array.astype(np.int64)
    raise CannotCluster(f"{name} holds text, fractions or missing values: number the labels with integers")


def incidence(base_labels: Ints) -> csr_array:
    """A row for each row of labels and a column for each base cluster, with 1 for membership.

    Columns go by member, then by ascending label.

    >>> incidence(np.array([[7, 0], [-3, 0]])).toarray()
    array([[0., 1., 1.],
           [1., 0., 1.]])
    """
    n_rows, n_members = base_labels.shape
    index_type = np.int32 if base_labels.size < 2**31 else np.int64
    columns = np.empty(base_labels.shape, dtype=index_type)
    n_columns = 0
    for member, labels in enumerate(base_labels.T):
        names, codes = np.unique(labels, return_inverse=True)
        columns[:, member] = n_columns + codes
        n_columns += len(names)
    starts = np.arange(0, columns.size + 1, n_members, dtype=index_type)
    return csr_array((np.ones(columns.size), columns.ravel(), starts), shape=(n_rows, n_columns))
