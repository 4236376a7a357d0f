"""Fitting any number of intent models on one split, sharing the inputs, LSTMs and members that they have in common."""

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
from ml.intent.features.patterns import mine_patterns
from ml.intent.features.samples import Samples, SampleSplit
from ml.intent.features.timeline import PassengerTimeline
from ml.intent.features.vocabulary import IntentVocabulary
from ml.intent.learners.logistic import Logistic
from ml.intent.learners.networks import Dnn, LabelledSamples, Lstm, train
from ml.intent.learners.scorer import EnsembleScorer, Member, MemberSpec
from ml.intent.learners.trees import IntentTrees
from ml.intent.model import FittedParts, IntentModel
from ml.intent.model_specs import IntentModelSpec

_FOLDS = 2
_COUPON_SHARE = 0.1  # the default threshold gives coupons to this share of validation's searches


@dataclass(frozen=True)
class IntentFitOptions:
    """How to fit an intent model.

    Attributes:
        config: The settings.
        seed: The seed of the samples and the learners.
        device: Where the networks are trained.
        window: If given, samples come only from this much of the latest time. Their history still reaches further back.
        steady_folds: Whether a passenger's fold follows from their id alone, as a warm start needs.
        parent: The model whose LSTMs to start from. It must have had steady folds too.
    """

    config: IntentConfig
    seed: int
    device: torch.device
    window: pd.Timedelta | None = None
    steady_folds: bool = False
    parent: IntentModel | None = None


class SampleInputs:
    """The inputs of some samples, with a cache so that each LSTM encodes them once."""

    def __init__(self, inputs: IntentInputs) -> None:
        self.inputs = inputs
        self._encoded: dict[Lstm, Array] = {}

    def encoded(self, lstms: list[Lstm]) -> list[Array]:
        """Return each LSTM's encoding of the samples, as [samples, hidden + 1]."""
        self._encoded |= {lstm: lstm.encode(self.inputs.sequences) for lstm in lstms if lstm not in self._encoded}
        return [self._encoded[lstm] for lstm in lstms]

    def logit(self, scorer: EnsembleScorer) -> Array:
        """Return the scorer's uncalibrated log-odds of each sample."""
        return scorer.logit(self.inputs, self.encoded(scorer.lstms))


class IntentFitter:
    """Fits models on one split. It mines the patterns and computes the inputs at once, and trains learners on demand.

    Args:
        timeline: The passengers' events.
        vocabulary: The vocabulary that the timeline was encoded with.
        split: The training and validation samples.
        options: The settings, seed and device.
        on_stage: Called with the name of each stage as it begins.

    Attributes:
        featuriser: The featuriser, with the mined patterns.
        training: The inputs of the training samples.
        validation: The inputs of the validation samples.
        losses: The validation loss by epoch of each network that has been trained.
    """

    def __init__(
        self,
        timeline: PassengerTimeline,
        vocabulary: IntentVocabulary,
        split: SampleSplit,
        options: IntentFitOptions,
        on_stage: Callable[[str], None],
    ) -> None:
        self._timeline, self._split, self._options, self._on_stage = timeline, split, options, on_stage
        self._members: dict[IntentModelSpec, list[Member]] = {}
        self.losses: dict[str, list[float]] = {}
        on_stage("mining patterns")
        self.featuriser = IntentFeaturiser(config=options.config, vocabulary=vocabulary)
        recent = self.featuriser.recent_tokens(timeline, split.training.moments)
        self.featuriser.patterns = mine_patterns(recent, split.training, options.config)
        on_stage("computing inputs")
        self.training, self.validation = self.inputs_of(split.training), self.inputs_of(split.validation)
        # Losses are comparable only where negatives are as thin as they were in training.
        kept = np.random.default_rng(options.seed).random(len(split.validation)) < 1 / split.training.weight.max()
        self._stopping = np.flatnonzero(split.validation.label | kept)
        self._fold = split.training.fold(_FOLDS)

    def inputs_of(self, samples: Samples) -> SampleInputs:
        """Compute the inputs of some samples."""
        return SampleInputs(self.featuriser.inputs(self._timeline, samples.moments))

    def columns(self, spec: IntentModelSpec) -> list[str]:
        """Return the names of the input columns that a spec reads."""
        return [name for name in self.training.inputs.names if name.startswith(spec.inputs)]

    def scorer(self, specs: list[IntentModelSpec]) -> EnsembleScorer:
        """Return the ensemble of these specs, training the members that are not trained yet.

        A spec that an LSTM feeds has a member for each LSTM.
        """
        for spec in specs:
            if spec not in self._members:
                self._members[spec] = [self._member(spec, lstm) for lstm in range(_FOLDS if spec.feed else 1)]
        members = [member for spec in specs for member in self._members[spec]]
        return EnsembleScorer(members, self._lstms if any(spec.feed for spec in specs) else [])

    def model(self, specs: list[IntentModelSpec]) -> IntentModel:
        """Return the ensemble of these specs as a model that can be served.

        It stands behind the coarse filter, and is calibrated at the true rate on the validation samples that pass.
        """
        scorer, validation = self.scorer(specs), self._split.validation
        coarse = CoarseFilter.fit(self.featuriser, self._timeline, self._split)
        passes, _ = coarse.apply(FilterFeatures.at(self.featuriser, self._timeline, validation.moments))
        logit = self.validation.logit(scorer)[passes, None]
        calibration = Logistic.fit(logit, validation.label[passes], validation.weight[passes])
        model = IntentModel(FittedParts(featuriser=self.featuriser, filter=coarse, calibration=calibration), scorer)
        searches = validation[validation.after_query] if validation.after_query.any() else validation
        model.fitted.threshold = float(np.quantile(model.score(self._timeline, searches.moments), 1 - _COUPON_SHARE))
        return model

    @cached_property
    def _lstms(self) -> list[Lstm]:
        """An LSTM for each fold of passengers. Trees that one feeds learn from the other fold, which it never saw."""
        self._on_stage("training the LSTM")
        return [self._lstm(fold) for fold in range(_FOLDS)]

    def _lstm(self, fold: int) -> Lstm:
        """Train an LSTM on the fold's samples that have a sequence."""
        config, in_fold, label = self._options.config, self._fold == fold, self._split.training.label
        sequences, validation = self.training.inputs.sequences, self.validation.inputs.sequences
        has_steps = sequences.tokens[:, 0] > 0
        stopping = self._stopping[validation.tokens[self._stopping, 0] > 0]
        lstm, self.losses[f"lstm-{fold}"] = train(
            lambda: self._new_lstm(fold, label[in_fold], has_steps[in_fold]),
            LabelledSamples(sequences, label, np.flatnonzero(in_fold & has_steps)),
            LabelledSamples(validation, self._split.validation.label, stopping),
            config,
            learning_rate=config.learning_rate,
            seed=self._options.seed + fold,
            device=self._options.device,
        )
        return lstm

    def _new_lstm(self, fold: int, label: Array, has_steps: Array) -> Lstm:
        """Build a fold's LSTM, starting from the parent's for the same fold if there is one."""
        tokens, parent = self.featuriser.vocabulary.tokens, self._options.parent
        lstm = Lstm(len(tokens), self._options.config).initialise(label, has_steps)
        if parent and parent.scorer.lstms:
            known = {token: row for row, token in enumerate(parent.vocabulary.tokens)}
            lstm.inherit(parent.scorer.lstms[fold], np.array([known.get(token, -1) for token in tokens]))
        return lstm

    def _member(self, spec: IntentModelSpec, lstm: int) -> Member:
        """Train one member. `lstm` is the number of the LSTM that feeds it, if any does."""
        member = MemberSpec(learner=spec.learner, columns=self.columns(spec), feed=spec.feed, lstm=lstm)
        lstms, config, seed = self._lstms if spec.feed else [], self._options.config, self._options.seed
        if spec.learner is None:
            return Member(member, None)
        table = member.table(self.training.inputs, self.training.encoded(lstms))
        validation = member.table(self.validation.inputs, self.validation.encoded(lstms))
        label, validation_label = self._split.training.label, self._split.validation.label
        if spec.learner == "logistic":
            return Member(member, Logistic.fit(table, label, self._split.training.weight))
        rows = np.flatnonzero(self._fold != lstm) if spec.feed else np.arange(len(table))
        if spec.learner == "trees":
            self._on_stage("training trees")
            stopping = validation[self._stopping], validation_label[self._stopping]
            return Member(member, IntentTrees.fit((table[rows], label[rows]), stopping, config, seed + lstm))
        self._on_stage("training the DNN")
        network, self.losses["dnn"] = train(
            lambda: Dnn(table.shape[1]).initialise(table, label),
            LabelledSamples(table, label, rows),
            LabelledSamples(validation, validation_label, self._stopping),
            config,
            learning_rate=min(config.learning_rate, 0.001),
            seed=seed,
            device=self._options.device,
        )
        return Member(member, network)
