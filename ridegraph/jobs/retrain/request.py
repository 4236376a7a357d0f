"""The flags of `retrain`."""

from dataclasses import dataclass
from pathlib import Path

from ridegraph.ingest.readers.decoding import check_encoding
from ridegraph.workspace.settings import Settings, check_model, overridden


@dataclass(frozen=True)
class RetrainRequest:
    """The flags of `retrain`. None leaves the choice to ridegraph.toml, and then to the serving run.

    Attributes:
        inbox: The folder in which new exports arrive.
        window: How many of the latest days to learn from.
        force: Whether to retrain even though nothing is new.
        cold: Whether to take over neither the serving models' weights nor their validated choices.
        model: The kind of rating model.
        wait: How many minutes to wait for another command that is changing the workspace.
        encoding: The encoding of the inbox's files, if it is not UTF-8.
        trust_ratings: A period, such as "2025-04", whose ratings were set aside as suspect and are right.
    """

    inbox: Path | None = None
    window: float | None = None
    force: bool = False
    cold: bool = False
    model: str | None = None
    seed: int | None = None
    device: str | None = None
    wait: float | None = None
    encoding: str | None = None
    trust_ratings: str | None = None

    def check(self, settings: Settings) -> None:
        """Raise `InputError` for a bad model, seed or encoding, so that it is refused before any file is loaded."""
        check_model(overridden(settings.train, model=self.model, seed=self.seed).model)
        if self.encoding:
            check_encoding(self.encoding)
