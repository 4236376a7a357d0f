"""An uplift run: the folder that one `uplift train` leaves in runs/. It holds no row about any person."""

from typing import Self

from ridegraph.errors import InputError
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.runs.rating_runs import RunFolder


class UpliftRun(RunFolder):
    """The folder of one trained uplift model."""

    @classmethod
    def find(cls, folder: Folder, manifest: Manifest, name: str | None = None) -> Self:
        """Return the named run, or else the one that serves.

        Raises:
            InputError: There is no uplift model, or no run of that name.
        """
        if not manifest.uplift_run:
            raise InputError(
                f"The workspace {folder.path} has no uplift model. Run `ridegraph uplift train` once a cohort with a "
                "holdout has finished; until then, choose passengers by intent."
            )
        if name is not None and name not in manifest.uplift_runs:
            raise InputError(f"There is no uplift run {name!r}. The latest are {', '.join(manifest.uplift_runs[-5:])}.")
        return cls(folder.path / "runs" / (name or manifest.uplift_run))

    @property
    def relies_on(self) -> list[str]:
        """The intent and rating runs whose scores and embeddings it reads."""
        return [name for name in self.summary["inputs"].values() if name]

    @property
    def doubt(self) -> str | None:
        """A caution if its trial could not tell people apart, and otherwise None."""
        figures = self.summary["metrics"]
        if figures["tells_apart"]:
            return None
        return (
            f"Uplift run {self.path.name} cannot tell whom a coupon persuades: its gain over choosing at random is "
            f"{figures['gain']:+.3f} for each coupon, and could be anything from {figures['gain_low']:+.3f} to "
            f"{figures['gain_high']:+.3f}. Choose passengers by intent instead, keep a holdout, and train again when "
            "more waves have finished."
        )
