"""The methods of `Workspace` that train the rating model and read its results."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import pandas as pd

from ridegraph.api.base import WorkspaceBase
from ridegraph.ingest.readers.frames import FileOrFrame, as_source
from ridegraph.results import Comparison, TrainResult
from ridegraph.workspace.record.record import Record
from ridegraph.workspace.runs.rating_runs import Run
from ridegraph.workspace.settings import read_settings


class RatingMethods(WorkspaceBase):
    """The methods that train the rating model and read its results."""

    def train(
        self,
        *,
        model: str | None = None,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
        test_from: str | datetime | None = None,
        embeddings_only: bool = False,
        unhappy_stars: float | None = None,
        serve: bool = True,
    ) -> TrainResult:
        """Train a rating model, test it on the latest rides, and fit it again on all of them.

        The result is stored as a run. Options that are left out come from the workspace's ridegraph.toml.

        Args:
            model: The kind of model, such as "phine" or "lightgbm". Default: "best", which mixes those two.
            seed: The same seed gives the same model on the same CPU.
            device: "auto", "cpu", "cuda" or "cuda:N".
            preset: "default", or "paper" for the paper's own settings.
            test_from: Test on the rides from this time. Default: the last 20% of them.
            embeddings_only: Leave the ratings out, and learn embeddings from the network alone.
            unhappy_stars: A rating of this many stars or fewer is an unhappy one. Default: 3.
            serve: Make the run the serving one, and write its scores and embeddings to the graph. A workspace's first
                run always serves.

        Returns:
            The run's name, its figures on the test rides, and any columns or ratings that were left out.

        Raises:
            InputError: There are too few rated rides, or an option is not valid.
            RideGraphError: Too little memory is free, or the store does not answer.

        Examples:
            >>> error_against_the_mean = city.train(seed=0).metrics["mse_ratio"]
        """
        from ridegraph.jobs.rating.train import TrainRequest, train
        from ridegraph.jobs.rating.training_input import FitRequest

        fit = FitRequest(model, seed, device, preset, unhappy_stars)
        return train(self._folder, TrainRequest(fit, test_from, embeddings_only, serve), self._progress)

    def compare(
        self,
        *,
        models: Sequence[str] = (),
        split: str = "time",
        cuts: int = 1,
        seeds: int = 3,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
        unhappy_stars: float | None = None,
    ) -> Comparison:
        """Measure rating models side by side, on the same held-out rides. The serving run stays as it is.

        Args:
            models: The kinds of model to measure. Default: all of them.
            split: "time" tests on the latest rides, and "passenger" on each passenger's own latest, as the paper does.
            cuts: With more than one, the last 30% of the rides are tested in so many parts.
            seeds: How many seeds to try.
            seed: The first of those seeds.
            device: "auto", "cpu", "cuda" or "cuda:N".
            preset: "default", or "paper" for the paper's own settings.
            unhappy_stars: A rating of this many stars or fewer is an unhappy one. Default: 3.

        Returns:
            A row of figures for each model, and the name of the one with the lowest error.

        Raises:
            InputError: There are too few rated rides, or an option is not valid.

        Examples:
            >>> table = city.compare(models=["best", "lightgbm"], cuts=3).to_frame()
        """
        from ridegraph.jobs.rating.compare import ComparisonRequest, compare
        from ridegraph.jobs.rating.training_input import FitRequest

        request = ComparisonRequest(FitRequest(None, seed, device, preset, unhappy_stars), split, cuts, seeds)
        return compare(self._folder, self._progress, [models] if isinstance(models, str) else models, request)

    def study(
        self,
        subject: str,
        *,
        split: str = "time",
        cuts: int = 1,
        seeds: int = 3,
        seed: int | None = None,
        device: str | None = None,
        preset: str | None = None,
    ) -> Comparison:
        """Measure PHINE's embeddings, or find which patterns or architecture suit it. The serving run stays as it is.

        Args:
            subject: "embeddings", "patterns" or "architecture".
            split: "time" or "passenger", as for `compare`.
            cuts: With more than one, the last 30% of the rides are tested in so many parts.
            seeds: How many seeds to try.
            seed: The first of those seeds.
            device: "auto", "cpu", "cuda" or "cuda:N".
            preset: "default", or "paper" for the paper's own settings.

        Returns:
            A row of figures for each variant. `details["settings"]` would train the one that validation chose. For
            "embeddings", each row has an `entity`, a `method` and its `recall`.

        Raises:
            InputError: There is no such subject, or there are too few rides to test on.

        Examples:
            >>> settings = city.study("patterns", seeds=1).details["settings"]
            >>> recalls = city.study("embeddings").to_frame()
        """
        from ridegraph.jobs.rating.compare import ComparisonRequest, study
        from ridegraph.jobs.rating.training_input import FitRequest

        request = ComparisonRequest(FitRequest(None, seed, device, preset), split, cuts, seeds)
        return study(self._folder, self._progress, subject, request)

    def predict(
        self,
        file: FileOrFrame | None = None,
        *,
        run: str | None = None,
        include_rated: bool = False,
        mapping: Mapping[str, str] | None = None,
        date_order: str | None = None,
        device: str | None = None,
        reasons: bool = False,
        encoding: str | None = None,
    ) -> pd.DataFrame:
        """Predict the ratings of the stored rides that have none, or of the rides in a file or frame.

        A file's rides are not stored, and its own ratings are never used. What cannot be used of it brings an
        `InputWarning`. To compare drivers for one request, give it a row for each: they are scored apart.

        Args:
            file: A file or frame of rides, read as `load` would read it. Default: the stored rides.
            run: The run whose model to use. Default: the serving one.
            include_rated: Score the rated stored rides too. The model has seen their ratings.
            mapping: The column of the file that holds each field.
            date_order: "dmy", "mdy" or "ymd", for a date such as 01/02/2024.
            device: "auto", "cpu", "cuda" or "cuda:N".
            reasons: Add up to three facts that raise each ride's risk. This is slower.
            encoding: The encoding of a file that is not UTF-8 or UTF-16.

        Returns:
            A row for each passenger of each ride, with `ride_id`, `passenger_id`, `predicted_rating`,
            `unhappy_probability`, `prior_ratings` and `driver_id`.

        Raises:
            InputError: No model has learned from ratings, or the file cannot be read.

        Examples:
            >>> worst = city.predict().nlargest(10, "unhappy_probability")
        """
        from ridegraph.jobs.rating.predict import predict

        return predict(
            self._folder,
            self._progress,
            None if file is None else as_source(file),
            run_name=run,
            include_rated=include_rated,
            mapping=mapping or {},
            date_order=date_order,
            device=device,
            with_reasons=reasons,
            encoding=encoding,
        )

    def factors(self, *, run: str | None = None, view: str = "ranking") -> pd.DataFrame:
        """Rank the factors by how far giving a ride another ride's values moves the predicted rating.

        Factors that move together are redrawn as one group. The figures describe the model, and prove no cause.

        Args:
            run: The run to describe. Default: the serving one.
            view: "ranking" gives a row for each group, "curves" the points of each factor's effect, "entities" the sums
                for driver, passenger, spot and ride, "pairs" the strongest groups two at a time, and "ofat" the PHINE
                paper's ranking, in which each factor is redrawn alone.

        Returns:
            The view's table. In the ranking, `stars` is the mean move, and `sensitivity` is that over the largest.
            `factor` is the first of the `group`'s `members`, `kind` is "changeable", "context" or "history", in which
            order the rows come, and `noise` is true where the group cannot be told from noise. A run of an earlier
            release keeps its ranking, which is the paper's.

        Raises:
            InputError: No model has learned from ratings, or there is no such view.

        Examples:
            >>> to_act_on = city.factors().query("kind == 'changeable' and not noise")
        """
        from ml.rating.explain.factor_kinds import in_order

        table = self._run(run).factors(view)
        return in_order(table, read_settings(self.path).factors.kinds) if view == "ranking" else table

    def reliability(self, *, run: str | None = None) -> pd.DataFrame:
        """Compare the predicted chance of an unhappy rating with what happened, on the run's test rides.

        Args:
            run: The run to describe. Default: the serving one.

        Returns:
            A row for each band of probability, with its `rides`, the `predicted` and the `observed` share, and the
            95% interval of the latter.

        Raises:
            InputError: No model has learned from ratings.

        Examples:
            >>> riskiest_band = city.reliability().iloc[-1]
        """
        return self._run(run).finding("reliability")

    def embeddings(self, entity: str, *, run: str | None = None) -> pd.DataFrame:
        """Return the vector of every driver, passenger or spot.

        Someone who arrived after the run was trained is embedded from their rides and requests so far. Someone who has
        none gets zeros, and is nobody's neighbour.

        Args:
            entity: "driver", "passenger" or "spot".
            run: The run whose vectors to return. Default: the serving one.

        Returns:
            A row for each, with its `id` and the components `e0`, `e1` and so on.

        Raises:
            InputError: No model is trained, or there is no such entity or run.

        Examples:
            >>> vectors = city.embeddings("driver").set_index("id")
        """
        from ridegraph.jobs.network.embeddings import current_embeddings

        record = Record(self._folder, self._folder.manifest())
        return current_embeddings(record, Run.find(self._folder, record.manifest, run), entity)

    def _run(self, name: str | None) -> Run:
        return Run.find(self._folder, self._folder.manifest(), name)
