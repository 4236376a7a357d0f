"""PrefixSpan (Pei et al., 2001) over rows of tokens, and finding its patterns again. A token of 0 is no step."""

from collections.abc import Iterator

import numpy as np

from ml.intent.features.events import Array

Pattern = tuple[int, ...]


def prefixspan(tokens: Array, counted: Array, least: int, longest: int) -> Iterator[tuple[Pattern, Array]]:
    """Each pattern that occurs, in order but with any gaps, in `least` of the `counted` rows; and all its rows."""
    steps = np.arange(tokens.shape[1])

    def grow(prefix: Pattern, rows: Array, after: Array) -> Iterator[tuple[Pattern, Array]]:
        # The projected database is never copied out: it is `rows`, each from its step after the prefix.
        at, step = np.nonzero((tokens[rows] > 0) & (steps > after[:, None]))
        pairs, first = np.unique(tokens[rows[at], step].astype(np.int64) * len(rows) + at, return_index=True)
        token, row, step = pairs // len(rows), rows[at[first]], step[first]
        for frequent in np.flatnonzero(np.bincount(token, counted[row]) >= least):
            found = slice(*np.searchsorted(token, [frequent, frequent + 1]))
            pattern = (*prefix, int(frequent))
            yield pattern, row[found]
            if len(pattern) < longest:
                yield from grow(pattern, row[found], step[found])

    yield from grow((), np.arange(len(tokens)), np.full(len(tokens), -1))


def contains(tokens: Array, patterns: list[Pattern]) -> Array:
    """[rows, patterns]: whether each row holds each pattern."""
    wanted = np.full((len(patterns), max(map(len, patterns), default=0) + 1), -1)
    for number, pattern in enumerate(patterns):
        wanted[number, : len(pattern)] = pattern
    each = np.arange(len(patterns))
    matched = np.zeros((len(tokens), len(patterns)), np.int8)
    for token in tokens.T[tokens.any(axis=0)]:
        rows = np.flatnonzero(token)
        matched[rows] += wanted[each, matched[rows]] == token[rows, None]
    return matched == (wanted > 0).sum(axis=1)
