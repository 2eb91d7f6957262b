"""Nearest vectors by cosine, on Faiss."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from matchweight.errors import MatchweightError
from matchweight.extras import import_for_embeddings
from matchweight.kernel.compiling import Floats, Rows
from matchweight.metrics.groups import encode_ids
from matchweight.tables.arrays import from_numpy, is_list, to_numpy

# Up to this many vectors, each query meets all of them. More go in a graph, which is approximate.
EXACT_ROWS = 50_000
GRAPH_LINKS, GRAPH_EFFORT = 32, 100

Matrix = NDArray[np.float32]


class VectorSearch:
    def __init__(self, vectors: pa.Array) -> None:
        self._faiss = faiss = import_for_embeddings("faiss")
        self._rows, matrix = _unit_vectors(vectors)
        kind = "Flat" if len(matrix) <= EXACT_ROWS else f"HNSW{GRAPH_LINKS}"
        self._index = faiss.index_factory(matrix.shape[1], kind, faiss.METRIC_INNER_PRODUCT)
        self._index.add(matrix)

    def nearest(self, vectors: pa.Array | None, count: int) -> tuple[Rows, Rows, Floats]:
        """Query rows, their neighbours and the cosines. With no vectors, among the indexed ones."""
        index = self._index
        if vectors is None:
            rows, matrix, count = self._rows, index.reconstruct_n(), count + 1
        else:
            rows, matrix = _unit_vectors(vectors)
        if not (len(rows) and index.ntotal):
            return rows[:0], rows[:0], np.zeros(0)
        if matrix.shape[1] != index.d:
            raise MatchweightError(
                f"The indexed vectors have {index.d} numbers, but the others {matrix.shape[1]}."
            )
        effort = self._faiss.SearchParametersHNSW(efSearch=GRAPH_EFFORT + count)
        scores, places = index.search(
            matrix, count, params=effort if index.ntotal > EXACT_ROWS else None
        )
        queries, found = np.repeat(rows, count), self._rows[places.ravel()]
        kept = (places.ravel() >= 0) & ((queries != found) | (vectors is not None))
        return queries[kept], found[kept], scores.ravel()[kept].astype(np.float64)


def embedded(texts: pa.Array, embed: Callable[[list[str]], Any]) -> pa.Array:
    """A vector for each text, made once for each distinct one."""
    codes, distinct = encode_ids(texts)
    if not len(distinct):
        return pa.nulls(len(texts))
    matrix = np.asarray(embed(distinct.to_pylist()), np.float32)
    if matrix.ndim != 2 or len(matrix) != len(distinct) or not matrix.size:
        raise MatchweightError(
            f"The model must give a vector for each text, but for {len(distinct):,} texts it gave "
            f"an array of shape {matrix.shape}."
        )
    vectors = pa.FixedSizeListArray.from_arrays(from_numpy(matrix.ravel()), matrix.shape[1])
    return vectors.take(from_numpy(codes, codes >= 0))


def _unit_vectors(vectors: pa.Array) -> tuple[Rows, Matrix]:
    """The rows whose vectors have a direction, and those at length 1."""
    if vectors.null_count == len(vectors):
        return np.zeros(0, np.uint32), np.zeros((0, 1), np.float32)
    items = vectors.type.value_type if is_list(vectors.type) else pa.null()
    if not (pa.types.is_floating(items) or pa.types.is_integer(items)):
        raise MatchweightError(f"Vectors must be lists of numbers, not {vectors.type}.")
    widths = to_numpy(pc.list_value_length(vectors))
    rows = np.flatnonzero(widths).astype(np.uint32)
    if len(sizes := np.unique(widths[rows]).tolist()) != 1:
        raise MatchweightError(f"Vectors must all have one length, but they have {sizes[:5]}.")
    numbers = to_numpy(vectors.flatten().cast(pa.float32(), safe=False), np.nan)
    matrix = numbers.reshape(len(rows), -1)
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    if faulty := np.count_nonzero(~np.isfinite(lengths)):
        raise MatchweightError(f"{faulty:,} vectors hold a missing or infinite number.")
    matrix = matrix[lengths > 0]
    matrix /= lengths[lengths > 0, None]
    return rows[lengths > 0], matrix
