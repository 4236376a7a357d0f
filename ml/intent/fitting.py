"""Fitting any number of designs on one split, sharing the inputs, LSTMs and members that they have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch

from ml.intent.coarse_filter import CoarseFilter, FilterFeatures
from ml.intent.features.config import IntentConfig
from ml.intent.features.events import Array
from ml.intent.features.inputs import IntentFeaturiser, IntentInputs
from ml.intent.features.patterns import mine
from ml.intent.features.samples import Samples, SampleSplit
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary
from ml.intent.learners.logistic import Logistic
from ml.intent.learners.networks import Dnn, LabelledSamples, Lstm, train
from ml.intent.learners.scorer import EnsembleScorer, Member, Wiring
from ml.intent.learners.trees import IntentTrees
from ml.intent.model import Fitted, IntentModel
from ml.intent.model_specs import IntentModelSpec

_FOLDS = 2
_COUPON_SHARE = 0.1


@dataclass(frozen=True)
class IntentFitOptions:
    config: IntentConfig
    seed: int
    device: torch.device
    window: pd.Timedelta | None = None  # samples come from so recent a time; their history still reaches back
    steady_folds: bool = False  # a passenger's fold follows from their id, as a warm start needs
    parent: IntentModel | None = None  # whose LSTMs to go on from. It must have had steady folds too


class Rows:
    """Samples with their inputs. Each LSTM encodes them once."""

    def __init__(self, samples: Samples, inputs: IntentInputs) -> None:
        self.samples, self.inputs = samples, inputs
        self._encoded: dict[Lstm, Array] = {}

    def encoded(self, lstms: list[Lstm]) -> list[Array]:
        self._encoded |= {lstm: lstm.encode(self.inputs.sequences) for lstm in lstms if lstm not in self._encoded}
        return [self._encoded[lstm] for lstm in lstms]

    def logit(self, scorer: EnsembleScorer) -> Array:
        return scorer.logit(self.inputs, self.encoded(scorer.lstms))


class Fitting:
    def __init__(
        self,
        timeline: PassengerTimeline,
        vocabulary: IntentVocabulary,
        split: SampleSplit,
        recipe: IntentFitOptions,
        say: Callable[[str], None],
    ) -> None:
        self._timeline, self._split, self._recipe, self._say = timeline, split, recipe, say
        self._members: dict[IntentModelSpec, list[Member]] = {}
        self.losses: dict[str, list[float]] = {}
        say("mining patterns")
        self.featuriser = IntentFeaturiser(config=recipe.config, vocabulary=vocabulary)
        recent = self.featuriser.recent_tokens(timeline, split.training.moments)
        self.featuriser.patterns = mine(recent, split.training, recipe.config)
        say("computing inputs")
        self.training, self.validation = self.rows(split.training), self.rows(split.validation)
        # Losses are comparable only where negatives are as thin as they were in training.
        kept = np.random.default_rng(recipe.seed).random(len(split.validation)) < 1 / split.training.weight.max()
        self._stopping = np.flatnonzero(split.validation.label | kept)
        self._fold = split.training.fold(_FOLDS)

    def rows(self, samples: Samples) -> Rows:
        return Rows(samples, self.featuriser.inputs(self._timeline, samples.moments))

    def columns(self, design: IntentModelSpec) -> list[str]:
        return [name for name in self.training.inputs.names if name.startswith(design.inputs)]

    def scorer(self, designs: list[IntentModelSpec]) -> EnsembleScorer:
        for design in designs:
            if design not in self._members:
                self._members[design] = [self._member(design, lstm) for lstm in range(_FOLDS if design.feed else 1)]
        members = [member for design in designs for member in self._members[design]]
        return EnsembleScorer(members, self._lstms if any(design.feed for design in designs) else [])

    def model(self, designs: list[IntentModelSpec]) -> IntentModel:
        """Behind the filter, and calibrated at the true rate on the validation samples that pass it."""
        scorer, held = self.scorer(designs), self._split.validation
        coarse = CoarseFilter.fit(self.featuriser, self._timeline, self._split)
        passes, _ = coarse.apply(FilterFeatures.at(self.featuriser, self._timeline, held.moments))
        logit = self.validation.logit(scorer)[passes, None]
        calibration = Logistic.fit(logit, held.label[passes], held.weight[passes])
        model = IntentModel(Fitted(featuriser=self.featuriser, filter=coarse, calibration=calibration), scorer)
        searches = held[held.after_query] if held.after_query.any() else held
        model.fitted.threshold = float(np.quantile(model.score(self._timeline, searches.moments), 1 - _COUPON_SHARE))
        return model

    @cached_property
    def _lstms(self) -> list[Lstm]:
        """One for each fold of passengers. Trees that it feeds learn from the other fold, which it never saw."""
        self._say("training the LSTM")
        return [self._lstm(fold) for fold in range(_FOLDS)]

    def _lstm(self, fold: int) -> Lstm:
        config, own, label = self._recipe.config, self._fold == fold, self._split.training.label
        sequences, held = self.training.inputs.sequences, self.validation.inputs.sequences
        has_steps = sequences.tokens[:, 0] > 0
        lstm, self.losses[f"lstm-{fold}"] = train(
            lambda: self._new_lstm(fold, label[own], has_steps[own]),
            LabelledSamples(sequences, label, np.flatnonzero(own & has_steps)),
            LabelledSamples(held, self._split.validation.label, self._stopping[held.tokens[self._stopping, 0] > 0]),
            config,
            rate=config.learning_rate,
            seed=self._recipe.seed + fold,
            device=self._recipe.device,
        )
        return lstm

    def _new_lstm(self, fold: int, label: Array, has_steps: Array) -> Lstm:
        tokens, parent = self.featuriser.vocabulary.tokens, self._recipe.parent
        lstm = Lstm(len(tokens), self._recipe.config).starting_from(label, has_steps)
        if parent and parent.scorer.lstms:
            known = {token: row for row, token in enumerate(parent.vocabulary.tokens)}
            lstm.inherit(parent.scorer.lstms[fold], np.array([known.get(token, -1) for token in tokens]))
        return lstm

    def _member(self, design: IntentModelSpec, lstm: int) -> Member:
        wiring = Wiring(learner=design.learner, columns=self.columns(design), feed=design.feed, lstm=lstm)
        lstms, config, seed = self._lstms if design.feed else [], self._recipe.config, self._recipe.seed
        if design.learner is None:
            return Member(wiring, None)
        table, held = (wiring.table(rows.inputs, rows.encoded(lstms)) for rows in (self.training, self.validation))
        label, held_label = self._split.training.label, self._split.validation.label
        if design.learner == "logistic":
            return Member(wiring, Logistic.fit(table, label, self._split.training.weight))
        rows = np.flatnonzero(self._fold != lstm) if design.feed else np.arange(len(table))
        if design.learner == "trees":
            self._say("training trees")
            stopping = held[self._stopping], held_label[self._stopping]
            return Member(wiring, IntentTrees.fit((table[rows], label[rows]), stopping, config, seed + lstm))
        self._say("training the DNN")
        network, self.losses["dnn"] = train(
            lambda: Dnn(table.shape[1]).starting_from(table, label),
            LabelledSamples(table, label, rows),
            LabelledSamples(held, held_label, self._stopping),
            config,
            rate=min(config.learning_rate, 0.001),
            seed=seed,
            device=self._recipe.device,
        )
        return Member(wiring, network)
