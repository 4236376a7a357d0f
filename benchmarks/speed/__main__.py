"""Measure RideGraph against its speed targets on a simulated city. Exits with 1 if one is missed.

python -m benchmarks.speed [STAGE...] --size day --repeats 3 --device cpu --folder CACHE
"""

import argparse
import os
import pkgutil
import platform
import re
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from benchmarks.speed import stages
from benchmarks.speed.bench import Bench
from benchmarks.speed.city import City
from ridegraph.memory import SKIP_VARIABLE
from ridegraph.simulate.shapes import PRESETS

STAGES = [module.name for module in pkgutil.iter_modules(stages.__path__)]


def hardware() -> str:
    """Describe this machine's processor, memory and thread limit in one line."""
    processor = platform.processor()
    with suppress(OSError, KeyError):  # a virtual machine can give several generations one name
        facts = dict(re.findall(r"(?m)^(.+?)\t+: (.+)", Path("/proc/cpuinfo").read_text(encoding="utf-8")))
        processor = f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"
    cores = f"{psutil.cpu_count(logical=False)} cores, {psutil.cpu_count()} threads"
    memory, limit = psutil.virtual_memory().total / 2**30, os.environ.get("OMP_NUM_THREADS", "unset")
    return f"{processor}, {cores}, {memory:.0f} GiB, {platform.system()}, OMP_NUM_THREADS {limit}"


def main() -> None:
    """Run the stages named on the command line, and exit with 1 if any misses its target."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"{', '.join(STAGES)}; all if none is named")
    parser.add_argument("--size", default="day", help="day, week, or a number of rides in the day's proportions")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--folder", type=Path, default=user_cache_path("ridegraph") / "speed", help="for the cities")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}; choose from {', '.join(STAGES)}")
    if not (arguments.size in PRESETS or arguments.size.isdigit()) or arguments.repeats < 1:
        parser.error("give --size as day, week or a number, and --repeats of 1 or more")
    for name in [name for name in os.environ if name.startswith("RIDEGRAPH_")]:
        del os.environ[name]  # no stage may reach the developer's own workspace or server
    os.environ[SKIP_VARIABLE] = "1"  # its estimates are fitted to what is measured here

    bench = Bench(City(arguments.size, arguments.folder.resolve()), arguments.repeats, arguments.device)
    print(f"Simulated city of size {arguments.size}, on {arguments.device}. {hardware()}")
    for name in arguments.stages or STAGES:
        print(f"{name} (load average {psutil.getloadavg()[0]:.1f})", flush=True)
        import_module(f"{stages.__name__}.{name}").run(bench)
    if bench.missed:
        sys.exit(f"Missed: {'; '.join(bench.missed)}.")


if __name__ == "__main__":
    main()
