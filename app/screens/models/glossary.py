"""What each model's name means."""

from collections.abc import Iterable

import streamlit as st

MODELS = {
    "best": "a mix of the PHINE network and boosted trees",
    "phine": "a neural network that also learns from patterns in the graph of drivers, passengers and spots",
    "path": "the PHINE network, with random walks in place of patterns",
    "neighbor": "the PHINE network, with single edges in place of patterns",
    "nonet": "the PHINE network without the graph, which shows what the graph adds",
    "nobind": "the PHINE network with neither the graph nor spots, only rough coordinates",
    "lightgbm": "boosted trees on each ride's factors",
    "linear": "a weighted sum of each ride's factors",
    "bias": "the passenger's and the driver's usual ratings, and nothing else",
    "mean": "the mean of earlier ratings, the same for every ride",
    "recency": "a forecast from the time since the latest request alone",
    "patterns": "a forecast from frequent sequences of map searches",
    "dnn": "a neural network on each passenger's profile, visits, requests and searches",
    "gbdt": "boosted trees on each passenger's profile, visits, requests and searches",
    "lstm": "a neural network that reads each passenger's latest events in order",
    "stacking": "boosted trees that also get the score of 'lstm'",
    "embedding": "boosted trees that also get the inner summary that 'lstm' makes",
    "blend": "the mean of a neural network and two kinds of boosted trees",
    "r-learner": "an estimate, from past trials, of how much a coupon raises each passenger's chance of riding",
}


def explain(names: Iterable[str]) -> None:
    """Write what each of these names means, once."""
    lines = [f"<b>{name}</b> is {MODELS[name]}." for name in dict.fromkeys(names) if name in MODELS]
    if lines:
        st.html(f'<p class="aside">{"<br>".join(lines)}</p>')
