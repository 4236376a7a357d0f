"""The models that are compared: what learns, from which inputs."""

from dataclasses import dataclass

from ml.intent.learners.scorer import Feed, Learner


@dataclass(frozen=True)
class IntentModelSpec:
    """One kind of member of a model.

    Attributes:
        learner: The kind of learner. None passes on the LSTM's own score.
        inputs: The prefixes of the names of the columns that it reads.
        feed: What it takes from the LSTM (section 4.3): its "score" for stacking, its "embedding", or nothing.
    """

    learner: Learner | None
    inputs: tuple[str, ...]
    feed: Feed | None = None


_NON_SEQUENTIAL = ("profile/", "visits/", "requests/", "context/")
_QUERIES = ("searching/", "query_counts/")
_SEQUENTIAL = (*_QUERIES, "request_counts/")  # beside the request history, these last counts only add noise
_DNN = IntentModelSpec("dnn", _NON_SEQUENTIAL + _QUERIES)
_GBDT = IntentModelSpec("trees", _NON_SEQUENTIAL + _QUERIES)
_LSTM = IntentModelSpec(None, (), "score")
_STACKING = IntentModelSpec("trees", _GBDT.inputs, "score")
_EMBEDDING = IntentModelSpec("trees", _GBDT.inputs, "embedding")

# A model takes the mean log-odds of its specs. These are Table 2 with recency, lstm and blend. Any can be served.
CANDIDATES = {
    "recency": [IntentModelSpec("logistic", ("habit/hours_since_request",))],
    "patterns": [IntentModelSpec("logistic", ("patterns/",))],
    "dnn": [_DNN],
    "gbdt": [_GBDT],
    "lstm": [_LSTM],
    "stacking": [_STACKING],
    "embedding": [_EMBEDDING],
    "blend": [_DNN, _STACKING, _EMBEDDING],
}

# What `intent compare` measures: by study, and then by model and inputs.
STUDIES = {
    "models": {(name, "all"): specs for name, specs in CANDIDATES.items()},
    "inputs": {  # Table 1
        ("lstm", "sequential"): [_LSTM],
        ("gbdt", "sequential"): [IntentModelSpec("trees", _SEQUENTIAL)],
        ("dnn", "sequential"): [IntentModelSpec("dnn", _SEQUENTIAL)],
        ("gbdt", "non-sequential"): [IntentModelSpec("trees", _NON_SEQUENTIAL)],
        ("dnn", "non-sequential"): [IntentModelSpec("dnn", _NON_SEQUENTIAL)],
    },
    "sources": {  # Figure 3
        ("gbdt", "profile"): [IntentModelSpec("trees", _NON_SEQUENTIAL[:1])],
        ("gbdt", "plus visits"): [IntentModelSpec("trees", _NON_SEQUENTIAL[:2])],
        ("gbdt", "plus requests and context"): [IntentModelSpec("trees", _NON_SEQUENTIAL)],
        ("embedding", "plus sequence"): [_EMBEDDING],
    },
}
