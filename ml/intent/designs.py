"""The models that are compared: what learns, from which inputs."""

from dataclasses import dataclass

from ml.intent.scorer import Feed, Learner


@dataclass(frozen=True)
class Design:
    learner: Learner | None
    inputs: tuple[str, ...]  # how its columns' names start
    feed: Feed | None = None


_NON_SEQUENTIAL = ("profile/", "visits/", "requests/", "context/")
_QUERIES = ("searching/", "query_counts/")
_SEQUENTIAL = (*_QUERIES, "request_counts/")  # beside the request history, these last counts only add noise
_DNN = Design("dnn", _NON_SEQUENTIAL + _QUERIES)
_GBDT = Design("trees", _NON_SEQUENTIAL + _QUERIES)
_LSTM = Design(None, (), "score")
_STACKING = Design("trees", _GBDT.inputs, "score")
_EMBEDDING = Design("trees", _GBDT.inputs, "embedding")

# A model is the mean of its designs. These are Table 2 and two more; any of them can be served.
CANDIDATES = {
    "recency": [Design("logistic", ("habit/hours_since_request",))],
    "patterns": [Design("logistic", ("patterns/",))],
    "dnn": [_DNN],
    "gbdt": [_GBDT],
    "lstm": [_LSTM],
    "stacking": [_STACKING],
    "embedding": [_EMBEDDING],
    "blend": [_DNN, _STACKING, _EMBEDDING],
}

# By study, then by model and inputs.
STUDIES = {
    "models": {(name, "all"): designs for name, designs in CANDIDATES.items()},
    "inputs": {  # Table 1
        ("lstm", "sequential"): [_LSTM],
        ("gbdt", "sequential"): [Design("trees", _SEQUENTIAL)],
        ("dnn", "sequential"): [Design("dnn", _SEQUENTIAL)],
        ("gbdt", "non-sequential"): [Design("trees", _NON_SEQUENTIAL)],
        ("dnn", "non-sequential"): [Design("dnn", _NON_SEQUENTIAL)],
    },
    "sources": {  # Figure 3
        ("gbdt", "profile"): [Design("trees", _NON_SEQUENTIAL[:1])],
        ("gbdt", "plus visits"): [Design("trees", _NON_SEQUENTIAL[:2])],
        ("gbdt", "plus requests and context"): [Design("trees", _NON_SEQUENTIAL)],
        ("embedding", "plus sequence"): [_EMBEDDING],
    },
}
