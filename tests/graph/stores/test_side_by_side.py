import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graph.stores.side_by_side import side_by_side


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4), max_size=5))
def test_every_step_runs_once_and_a_chains_steps_never_overlap(lengths):
    chains = [[(chain, step) for step in range(length)] for chain, length in enumerate(lengths)]
    events = []

    def work(step):
        events.append(step)
        time.sleep(0.001)
        events.append(step)

    assert sorted(side_by_side(work, chains)) == [step for chain in chains for step in chain]
    for chain in chains:
        assert [step for step in events if step in chain] == sorted(chain * 2)


def test_a_long_chain_keeps_its_thread_while_the_short_ones_take_the_other():
    together, pairs = threading.Barrier(2, timeout=30), {}

    def work(step):
        pairs.setdefault(step[1], set()).add(step[0])
        together.wait()

    chains = [[("long", 0), ("long", 1), ("long", 2)], *([("short", step)] for step in range(3))]
    assert len(list(side_by_side(work, chains))) == 6
    assert pairs == {step: {"long", "short"} for step in range(3)}


def test_an_error_ends_the_work():
    begun = []

    def work(step):
        begun.append(step)
        return 1 / step

    with pytest.raises(ZeroDivisionError):
        list(side_by_side(work, [[2, 1, 0, -1]]))
    assert begun == [2, 1, 0]
