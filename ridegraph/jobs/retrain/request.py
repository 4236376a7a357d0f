"""The flags of `retrain`. None leaves the choice to ridegraph.toml, and then to the serving run."""

from dataclasses import dataclass
from pathlib import Path

from ridegraph.ingest.readers.decoding import check_encoding
from ridegraph.workspace.settings import Settings, check_model, overridden


@dataclass(frozen=True)
class RetrainRequest:
    inbox: Path | None = None
    window: float | None = None
    force: bool = False
    cold: bool = False
    model: str | None = None
    seed: int | None = None
    device: str | None = None
    wait: float | None = None
    encoding: str | None = None
    trust_ratings: str | None = None  # a period

    def check(self, settings: Settings) -> None:
        """Before any file is loaded."""
        check_model(overridden(settings.train, model=self.model, seed=self.seed).model)
        if self.encoding:
            check_encoding(self.encoding)
