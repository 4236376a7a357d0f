"""How much longer the whole job takes for a million rides than for 100,000; or for a given number than for a tenth."""

from functools import partial

from benchmarks.speed.bench import Bench
from benchmarks.speed.city import City
from benchmarks.speed.stages.job import files_to_predictions
from benchmarks.speed.timing import Timing


def run(bench: Bench) -> None:
    def job(city: City) -> Timing:
        with city.empty() as workspace:
            return files_to_predictions(bench, city, workspace)

    rides = int(bench.city.size) if bench.city.size.isdigit() else 1_000_000
    sizes = {f"{count:,} rides": partial(job, City(str(count), bench.city.cache)) for count in (rides, rides // 10)}
    large, small = bench.trials(sizes)
    bench.slow_down("ten times the rides", large, small, at_most=12)
