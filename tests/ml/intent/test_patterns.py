"""PrefixSpan against brute force, and which of its patterns are kept as ride-oriented."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml.intent.features.config import IntentConfig
from ml.intent.features.events import Moments
from ml.intent.features.patterns import best_lift, mine_patterns
from ml.intent.features.prefixspan import contains, prefixspan
from ml.intent.features.samples import Samples

sequences = st.lists(st.lists(st.integers(1, 4), max_size=6), max_size=12)


def padded(rows, steps=6):
    return np.array([row + [0] * (steps - len(row)) for row in rows], dtype=np.int32).reshape(-1, steps)


def subsequences(row, longest):
    return {part for size in range(1, longest + 1) for part in combinations(row, size)}


@given(sequences, st.integers(1, 4), st.integers(1, 4), st.randoms())
def test_prefixspan_agrees_with_brute_force(rows, least, longest, random):
    counted = np.array([random.random() < 0.7 for _ in rows], dtype=bool)
    holders = {}
    for number, row in enumerate(rows):
        for part in subsequences(row, longest):
            holders.setdefault(part, []).append(number)
    expected = sorted((part, found) for part, found in holders.items() if counted[found].sum() >= least)
    mined = prefixspan(padded(rows), counted, least, longest)
    assert sorted((pattern, found.tolist()) for pattern, found in mined) == expected


@given(sequences, st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=3).map(tuple), max_size=6))
def test_matching_agrees_with_brute_force(rows, patterns):
    expected = [[pattern in subsequences(row, 3) for pattern in patterns] for row in rows]
    assert contains(padded(rows), patterns).tolist() == expected


def samples_of(label, who, weight=1.0):
    label = np.array(label, dtype=bool)
    return Samples(Moments(np.array(who), np.zeros(len(label))), label, label, np.where(label, 1.0, weight))


def test_only_the_order_that_precedes_rides_is_kept_with_its_true_support_and_lift():
    rows = [[1, 3, 2]] * 100 + [[2, 1]] * 50 + [[2, 3]] * 25 + [[3, 1]] * 25 + [[]] * 40
    label = [True] * 100 + [False] * 100 + [True] * 40  # each negative stands for three
    patterns = mine_patterns(padded(rows), samples_of(label, range(240), weight=3), IntentConfig())
    found = {pattern.tokens: pattern for pattern in patterns}
    assert {(1, 2), (1, 3), (3, 2)} <= found.keys()
    assert not {(2, 1), (2, 3), (3, 1), (1, 3, 2)} & found.keys()  # the last adds nothing to its parts
    assert (found[1, 2].support, found[1, 2].rider_support, found[1, 2].lift) == pytest.approx((0.25, 1, 4))
    assert best_lift(padded([[1, 4, 2], [4], []]), patterns).tolist() == [4, 0, 0]


def test_one_passengers_routine_is_no_pattern():
    rows, label = [[1]] * 100 + [[2]] * 900, [True] * 100 + [False] * 900
    assert mine_patterns(padded(rows), samples_of(label, range(1000)), IntentConfig())
    assert not mine_patterns(padded(rows), samples_of(label, [0] * 100 + list(range(1, 901))), IntentConfig())
