"""What a stage is handed: the city, and ways to report a time or a ratio as the median of several trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from benchmarks.speed.city import City
from benchmarks.speed.timing import Timing

Trial = Callable[[], Timing]  # sets itself up, and returns what `measure` says of the part that counts
_PEAK_GIB = {"day": 6, "week": 9}
_LONG_SECONDS = 120  # such a trial is reported as soon as it ends


@dataclass(frozen=True)
class Bench:
    """One run of the benchmarks, which prints each timing and each verdict.

    Attributes:
        city: The simulated city to measure on.
        repeats: How many times each trial is run.
        device: Where networks run.
        missed: The names of the targets missed so far.
    """

    city: City
    repeats: int
    device: str
    missed: list[str] = field(default_factory=list)

    def trials(self, named: Mapping[str, Trial], *, repeats: int | None = None) -> list[list[Timing]]:
        """Run and print the named trials, and return each one's timings.

        They take turns, so that a change in the machine's load hits them all.
        """
        timings: list[list[Timing]] = [[] for _ in named]
        for number in range(1, (repeats or self.repeats) + 1):
            for (name, trial), each in zip(named.items(), timings, strict=True):
                each.append(trial())
                if each[-1].wall > _LONG_SECONDS:
                    self.report(f"  trial {number}, {name}", each[-1:])
        for name, each in zip(named, timings, strict=True):
            self.report(name, each)
        return timings

    def report(self, name: str, timings: Sequence[Timing]) -> None:
        """Print the median times, the highest peak of memory, and any rate of work."""
        wall, cpu = median(t.wall for t in timings), median(t.cpu for t in timings)
        rate = f", {median(t.units / t.wall for t in timings):,.0f} a second" if timings[0].units != 1 else ""
        peak = max(t.peak for t in timings)
        runs = f" (median of {len(timings)})" if len(timings) > 1 else ""
        print(f"  {name}: {wall:.2f} s, {cpu:.2f} CPU s, {peak:.2f} GiB{rate}{runs}", flush=True)

    def speed_up(self, name: str, ours: Sequence[Timing], baseline: Sequence[Timing], *, at_least: float) -> None:
        """Check that ours does `at_least` so many times as much work in a second as the baseline."""
        ratio, text = _ratio(baseline, ours)
        self.verdict(name, f"{text} as fast, target at least {at_least:g}", met=ratio >= at_least)

    def slow_down(self, name: str, ours: Sequence[Timing], baseline: Sequence[Timing], *, at_most: float) -> None:
        """Check that ours takes `at_most` so many times as long as the baseline."""
        ratio, text = _ratio(ours, baseline)
        self.verdict(name, f"{text} as long, target at most {at_most:g}", met=ratio <= at_most)

    def memory(self, name: str, city: City, peak: float) -> None:
        """Check a `peak` in GiB against the city's target. Only the day and the week have one."""
        if most := _PEAK_GIB.get(city.size):
            self.verdict(name, f"{peak:.1f} GiB, target under {most}", met=peak < most)

    def verdict(self, name: str, text: str, *, met: bool) -> None:
        """Print whether a target was met, and remember it if it was not."""
        print(f"  {name}: {text}: {'met' if met else 'MISSED'}", flush=True)
        if not met:
            self.missed.append(name)


def _ratio(slow: Sequence[Timing], quick: Sequence[Timing]) -> tuple[float, str]:
    """Return the median ratio of the times for a unit of work, and a text with its range and the ratio by CPU time."""
    pairs = list(zip(slow, quick, strict=True))
    walls = [(a.wall / a.units) / (b.wall / b.units) for a, b in pairs]
    cpu = median((a.cpu / a.units) / (b.cpu / b.units) for a, b in pairs)
    return median(walls), f"{median(walls):.2f} times ({min(walls):.2f} to {max(walls):.2f}; {cpu:.2f} by CPU time)"
