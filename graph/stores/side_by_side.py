"""Running chains of work in two threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

Step = TypeVar("Step")
_THREADS = 2


def side_by_side(work: Callable[[Step], object], chains: Iterable[Iterable[Step]]) -> Generator[Step, None, None]:
    """Call `work` on every step of every chain, and yield each step once it is done.

    The steps of one chain run in order and never overlap. No step begins after an error is seen.
    """
    waiting = deque(iter(chain) for chain in chains)
    running: dict[Future[object], tuple[Step, Iterator[Step]]] = {}
    with ThreadPoolExecutor(_THREADS) as pool:
        while waiting or running:
            while waiting and len(running) < _THREADS:
                chain = waiting.popleft()
                if (step := next(chain, None)) is not None:
                    running[pool.submit(work, step)] = step, chain
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                step, chain = running.pop(future)
                waiting.appendleft(chain)
                yield step
