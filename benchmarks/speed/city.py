"""A simulated city of one size, with its files and its loaded workspace kept between runs."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from benchmarks.speed.timing import measure_command
from ridegraph import Workspace
from ridegraph.simulate.shapes import PRESETS

# What the rating model reads. The rides come last, so that the spots are drawn from their stops too.
TABLES = ("drivers", "passengers", "stops", "rides")
_MIN_VISITS = {"day": 7, "week": 18}  # for about the paper's number of spots


@dataclass(frozen=True)
class City:
    """A simulated city, whose files and workspace are made when they are first needed.

    Attributes:
        size: A preset, or a number of rides in the day's proportions.
        cache: The folder in which cities are kept between runs.
        scale: A factor on the number of rides.
    """

    size: str
    cache: Path
    scale: float = 1

    def scaled(self, scale: float) -> "City":
        """Return a city of the same proportions, with `scale` times the rides of its `size`."""
        return replace(self, scale=scale)

    @cached_property
    def files(self) -> dict[str, Path]:
        """The city's CSV files, by table."""
        folder = self._folder / "files"
        if not all((folder / f"{table}.csv").exists() for table in TABLES):
            rides = PRESETS[self.size].rides if self.size in PRESETS else int(self.size)
            measure_command("simulate", folder, "--preset", self._preset, "--rides", round(rides * self.scale))
        return {table: folder / f"{table}.csv" for table in TABLES}

    @cached_property
    def workspace(self) -> Workspace:
        """A workspace with all of `files` on the embedded store. It is shared, so change only a `copy`."""
        path = self._folder / "workspace"
        if not path.exists():
            with self.empty() as fresh:
                for table, file in self.files.items():
                    measure_command("load", file, "--table", table, "--workspace", fresh.path)
                fresh.path.rename(path)
        return Workspace(path)

    @contextmanager
    def empty(self) -> Iterator[Workspace]:
        """Yield a workspace that holds only its grid settings, and delete it afterwards."""
        with self.scratch() as scratch:
            path = scratch / "workspace"
            path.mkdir()
            settings = f"[grid]\nmin_visits = {_MIN_VISITS[self._preset]}\n"
            (path / "ridegraph.toml").write_text(settings, encoding="utf-8")
            yield Workspace(path)

    @contextmanager
    def copy(self) -> Iterator[Workspace]:
        """Yield a copy of `workspace`, and delete it afterwards."""
        with self.scratch() as scratch:
            yield Workspace(shutil.copytree(self.workspace.path, scratch / "workspace"))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a temporary folder on the same disk as the cache."""
        self.cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.cache, prefix="scratch-") as folder:
            yield Path(folder)

    @property
    def _preset(self) -> str:
        return self.size if self.size in PRESETS else "day"

    @property
    def _folder(self) -> Path:
        return self.cache / (self.size if self.scale == 1 else f"{self.size}-by-{self.scale:g}")
