"""How good vectors are: whether a node's nearest neighbours foretell what it does later.

A passenger's or driver's 30 nearest vote, with their own visits, on 20 places that the person has not been to. Recall
is the share of the new places that the person does go to later which are among those 20. A spot's nearest vote in the
same way on its new visitors. A place is a cell of 0.004 degrees in a quarter of the day. No model uses those cells.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from ml.embeddings.baselines import Matrix, profiles
from ml.factors.featuriser import Places
from ml.history.asof import Ints, positions

NEIGHBOURS = 30
GUESSES = 20
_DEGREES = 0.004
_MOST_JUDGED = 2000
_MOST_POPULAR = 1000  # enough that 20 remain once a node's own are struck out


@dataclass(frozen=True)
class NeighbourTest:
    """The test for one kind of node at one cut in time.

    Attributes:
        cut: The time from which visits are held out.
        ids: The nodes that have a visit before the cut.
        counts: [ids, items], their visits before the cut. The items are places, or for spots their visitors.
        judged: The rows of `ids` that have a new item after the cut, or a sample of 2,000 of them.
        new: [judged, items], 1 for each of their new items.
    """

    cut: pd.Timestamp
    ids: pd.Index
    counts: sparse.csr_array
    judged: Ints
    new: sparse.csr_array

    @classmethod
    def of(cls, entity: str, visits: pd.DataFrame, cut: pd.Timestamp, places: Places) -> Self:
        """Set up the test of drivers, passengers or spots, from the `visits` on both sides of `cut`."""
        owners, item = _owners_and_items(entity, visits, places)
        is_early = (visits["at"] < cut).to_numpy()
        ids = pd.Index(owners[is_early & (item >= 0)].dropna().unique(), dtype="str").sort_values()
        owner, shape = positions(owners, ids), (len(ids), item.max(initial=0) + 1)
        counts, later = (
            sparse.csr_array((np.ones(rows.sum(), np.float32), (owner[rows], item[rows])), shape)
            for rows in ((owner >= 0) & (item >= 0) & side for side in (is_early, ~is_early))
        )
        new = ((later > 0) > (counts > 0)).astype(np.float32)
        judged = np.flatnonzero(np.diff(new.indptr))
        judged = np.sort(np.random.default_rng(0).permutation(judged)[:_MOST_JUDGED])
        return cls(cut, ids, counts, judged, new[judged])

    def recalls_of_embeddings(self, embeddings: pd.DataFrame) -> pd.Series:
        """Return `recalls` for a table of `id` and vectors. A node that it lacks counts as having none."""
        row, vectors = positions(self.ids, embeddings["id"]), embeddings.drop(columns="id").to_numpy(np.float32)
        if np.array_equal(row, np.arange(len(vectors))):
            return self.recalls(vectors)
        ordered = np.zeros((len(row), vectors.shape[1]), np.float32)
        ordered[row >= 0] = vectors[row[row >= 0]]
        return self.recalls(ordered)

    def recalls(self, vectors: Matrix) -> pd.Series:
        """Return each judged node's recall, by id, for vectors in the order of `ids`. A vector of zeros is none."""
        usable = np.flatnonzero((vectors != 0).sum(axis=1))
        if len(usable) < 2 or not len(self.judged):
            return pd.Series(0.0, self.ids[self.judged])
        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(usable)), algorithm="brute")
        search.fit(normalize(vectors[usable], copy=False))
        nearest = usable[search.kneighbors(normalize(vectors[self.judged]), return_distance=False)]
        is_other = nearest != self.judged[:, None]
        asker, place = np.nonzero(is_other & (is_other.cumsum(axis=1) <= NEIGHBOURS))
        voters = sparse.csr_array((np.ones(len(asker)), (asker, nearest[asker, place])), (len(nearest), len(self.ids)))
        return self._recalls_of_votes(voters @ profiles(self.counts))

    def recalls_of_popularity(self) -> pd.Series:
        """Return each judged node's recall if everyone is offered the items that the most nodes have."""
        holders = np.bincount(self.counts.indices, minlength=self.counts.shape[1])
        holders[np.argsort(-holders, kind="stable")[_MOST_POPULAR:]] = 0
        return self._recalls_of_votes(
            sparse.csr_array(np.ones((len(self.judged), 1))) @ sparse.csr_array(holders[None])
        )

    def _recalls_of_votes(self, votes: sparse.csr_array) -> pd.Series:
        """Return the recall of the unseen items with the most `votes` [judged, items]. Ties fall at random."""
        votes = (votes - votes.multiply(self.counts[self.judged] > 0)).tocoo()
        order = np.lexsort((np.random.default_rng(0).random(votes.nnz), -votes.data, votes.row))
        row, item = votes.row[order], votes.col[order]
        best = np.arange(len(row)) - np.searchsorted(row, row) < GUESSES
        guesses = sparse.csr_array((np.ones(best.sum()), (row[best], item[best])), self.new.shape)
        return pd.Series(guesses.multiply(self.new).sum(axis=1) / self.new.sum(axis=1), self.ids[self.judged])


def _owners_and_items(entity: str, visits: pd.DataFrame, places: Places) -> tuple[pd.Series, Ints]:
    """Return the id of the node that each visit belongs to, and the number of its item, which is -1 for none."""
    if entity != "spot":
        cell = [visits["lat"] // _DEGREES, visits["lon"] // _DEGREES, visits["minute"] // 360]
        return visits[f"{entity}_id"], visits.groupby(cell).ngroup().to_numpy()
    visitors = visits["passenger_id" if visits["passenger_id"].count() else "driver_id"]
    spot = places.locate(visits["lat"], visits["lon"], visits["minute"])
    return places.spots["id"].take(spot), pd.factorize(visitors)[0]
