"""PrefixSpan (Pei et al., 2001), which finds frequent patterns in sequences, and the matching of its patterns.

A row of tokens holds a pattern if it has the pattern's tokens in order, with any gaps. Token 0 is padding.
"""

from collections.abc import Iterator

import numpy as np

from ml.intent.features.events import Array

TokenPattern = tuple[int, ...]


def prefixspan(tokens: Array, counted: Array, min_count: int, max_len: int) -> Iterator[tuple[TokenPattern, Array]]:
    """Yield each frequent pattern, with the positions of all the rows that hold it, counted or not.

    Args:
        tokens: The sequences, as [rows, steps].
        counted: Whether each row counts towards a pattern's frequency.
        min_count: The fewest counted rows that must hold a pattern.
        max_len: The most tokens in a pattern.
    """
    steps = np.arange(tokens.shape[1])

    def grow(prefix: TokenPattern, rows: Array, after: Array) -> Iterator[tuple[TokenPattern, Array]]:
        # The projected database is never copied out: it is `rows`, each from its step after the prefix.
        at, step = np.nonzero((tokens[rows] > 0) & (steps > after[:, None]))
        pairs, first = np.unique(tokens[rows[at], step].astype(np.int64) * len(rows) + at, return_index=True)
        token, row, step = pairs // len(rows), rows[at[first]], step[first]
        for frequent in np.flatnonzero(np.bincount(token, counted[row]) >= min_count):
            found = slice(*np.searchsorted(token, [frequent, frequent + 1]))
            pattern = (*prefix, int(frequent))
            yield pattern, row[found]
            if len(pattern) < max_len:
                yield from grow(pattern, row[found], step[found])

    yield from grow((), np.arange(len(tokens)), np.full(len(tokens), -1))


def contains(tokens: Array, patterns: list[TokenPattern]) -> Array:
    """Return whether each row of `tokens` holds each pattern, as [rows, patterns]."""
    wanted = np.full((len(patterns), max(map(len, patterns), default=0) + 1), -1)
    for number, pattern in enumerate(patterns):
        wanted[number, : len(pattern)] = pattern
    each = np.arange(len(patterns))
    matched = np.zeros((len(tokens), len(patterns)), np.int8)  # how many of each pattern's tokens have been found
    for token in tokens.T[tokens.any(axis=0)]:
        rows = np.flatnonzero(token)
        matched[rows] += wanted[each, matched[rows]] == token[rows, None]
    return matched == (wanted > 0).sum(axis=1)
