import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group
from sklearn.metrics import adjusted_rand_score, silhouette_score

from ml.embeddings.layout import lay_out


def table(vectors):
    return pd.DataFrame(vectors, pd.Index(np.arange(len(vectors)).astype(str), name="id")).add_prefix("e").reset_index()


@pytest.mark.slow
def test_a_layout_keeps_groups_apart_for_those_who_were_no_landmark():
    random, group = np.random.default_rng(0), np.repeat(np.arange(5), [700, 400, 200, 100, 100])
    layout = lay_out(table(np.eye(8)[group] + random.normal(0, 0.1, (len(group), 8))), landmarks=150)
    assert adjusted_rand_score(group, layout["cluster"]) > 0.99
    assert layout.groupby("cluster")["x"].mean().sort_values().index.tolist() == [1, 2, 3, 4, 5]
    assert silhouette_score(layout[["x", "y"]], group) > 0.5


@pytest.mark.slow
def test_another_seed_draws_the_same_picture_though_its_vectors_are_turned_and_shaken():
    random = np.random.default_rng(0)
    vectors = random.gamma(2, 1, (600, 16)) * 0.8 ** np.arange(16) + np.eye(16)[-1] * 8
    runs = [(vectors + random.normal(0, 0.05, vectors.shape)) @ ortho_group.rvs(16, random_state=s) for s in range(2)]
    first, second = (lay_out(table(run), 300) for run in runs)
    places = first[["x", "y"]].to_numpy()
    moved = np.linalg.norm(second[["x", "y"]].to_numpy() - places, axis=1)
    assert np.quantile(moved, 0.9) < 0.1 * np.ptp(places, axis=0).max()
    assert (first["cluster"] == second["cluster"]).mean() > 0.85


@pytest.mark.parametrize("with_edges", [0, 1, 7, 40])
def test_a_node_with_no_edges_has_no_place_until_it_gets_some(with_edges):
    vectors = np.random.default_rng(0).normal(size=(50, 4))
    is_lone = np.arange(50) < 50 - with_edges
    layout = lay_out(table(vectors * ~is_lone[:, None]), 100)
    assert layout[["x", "y", "cluster"]].isna().eq(is_lone, axis=0).all(axis=None)
    assert lay_out(table(vectors), 100, layout).notna().all(axis=None)


def test_nobody_and_identical_vectors_can_be_laid_out():
    assert lay_out(table(np.zeros((0, 4))), 100).empty
    assert len(lay_out(table(np.ones((30, 4))), 100).drop(columns="id").dropna().drop_duplicates()) == 1
