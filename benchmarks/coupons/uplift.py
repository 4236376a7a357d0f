"""How well `uplift train` chooses on a real trial, beside other libraries' learners, and how often noise fools it.

python -m benchmarks.coupons.uplift hillstrom.csv --arm segment --control 'No E-Mail' --treatment 'Womens E-Mail' \\
    --outcome visit --ignore conversion --ignore spend --peers peers/bin/python

Each split trains on 60% of the people. Its figure is the plain lift among the 30% of the others who score highest.
`--peers` names a Python that has CausalML, EconML and LightGBM, in which `uplift_peers.py` is run.
"""

import argparse
import subprocess
import tempfile
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from ridegraph import InputWarning, Workspace

_TOP = 0.3
_RESAMPLES = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    for flag in ("--arm", "--control", "--treatment", "--outcome"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--ignore", action="append", default=[], help="A column that no learner may see.")
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--shuffles", type=int, default=20)
    arguments = parser.parse_args()
    rows = pd.read_csv(arguments.file, dtype={arguments.arm: "str"}).drop(columns=arguments.ignore)
    rows = rows[rows[arguments.arm].isin([arguments.control, arguments.treatment])]
    treated, outcome = (rows.pop(arguments.arm) == arguments.treatment).astype(int), rows.pop(arguments.outcome)
    rows = rows.assign(treated=treated, outcome=outcome).reset_index(drop=True)
    warnings.simplefilter("ignore", InputWarning)
    with tempfile.TemporaryDirectory() as scratch:
        if splits := [_scores(rows, split, Path(scratch)) for split in range(arguments.splits)]:
            _compare(rows, _with_peers(splits, Path(scratch), arguments.peers) if arguments.peers else splits)
        shuffled = (
            rows.assign(outcome=np.random.default_rng(seed).permutation(outcome)) for seed in range(arguments.shuffles)
        )
        claims = sum(_train(trial, Path(scratch))[1] for trial in shuffled)
    print(f"With the outcome shuffled, it claimed a gain in {claims} of {arguments.shuffles} runs.")


def _train(rows: pd.DataFrame, scratch: Path) -> tuple[Workspace, bool]:
    rows.to_csv(scratch / "train.csv", index=False)
    workspace = Workspace(scratch / "workspace")
    result = workspace.train_uplift(scratch / "train.csv", arm="treated", control="0", outcome="outcome")
    return workspace, result.tells_apart


def _scores(rows: pd.DataFrame, split: int, scratch: Path) -> pd.DataFrame:
    """Return RideGraph's and the propensity's scores for the people whom one split holds out, and save the split."""
    is_test = np.random.default_rng(split).permutation(len(rows)) >= 0.6 * len(rows)
    people = rows.drop(columns=["treated", "outcome"])
    people[is_test].to_csv(scratch / "test.csv", index=False)
    scores = {"RideGraph": _train(rows[~is_test], scratch)[0].score_uplift(scratch / "test.csv")["uplift"].to_numpy()}
    x, w, y = pd.get_dummies(people).to_numpy(float), rows["treated"].to_numpy(), rows["outcome"].to_numpy()
    controls = ~is_test & (w == 0)
    propensity = lightgbm.LGBMClassifier(verbose=-1, random_state=split, n_jobs=1).fit(x[controls], y[controls])
    scores["Propensity"] = np.asarray(propensity.predict_proba(x[is_test]))[:, 1]
    np.savez(scratch / f"{split}.npz", x=x[~is_test], w=w[~is_test], y=y[~is_test], test=x[is_test])
    return pd.DataFrame(scores, rows.index[is_test])


def _with_peers(splits: list[pd.DataFrame], scratch: Path, python: str) -> list[pd.DataFrame]:
    files = [scratch / f"{split}.npz" for split in range(len(splits))]
    subprocess.run([python, "-I", Path(__file__).with_name("uplift_peers.py"), *files], check=True)
    return [scores.assign(**np.load(file)) for scores, file in zip(splits, files, strict=True)]


def _compare(rows: pd.DataFrame, splits: list[pd.DataFrame]) -> None:
    """Print each way's mean lift, and RideGraph's lead over it. The splits share people, so those are resampled."""
    tops = [(scores.rank(pct=True, method="first") > 1 - _TOP).assign(Random=True) for scores in splits]
    w, y, random = rows["treated"].to_numpy(), rows["outcome"].to_numpy(), np.random.default_rng(0)
    weights = np.vstack([np.ones(len(rows)), random.poisson(1, (_RESAMPLES, len(rows)))])
    lifts = np.zeros((len(weights), tops[0].shape[1]))
    for top in tops:
        for arm, sign in ((1, 1), (0, -1)):
            counted, chosen = (weights * (w == arm))[:, top.index], top.to_numpy(float)
            lifts += sign * ((counted * y[top.index]) @ chosen) / (counted @ chosen) / len(tops)
    for name, lift in zip(tops[0], lifts.T, strict=True):
        lead = lifts[:, 0] - lift
        print(f"{name:<26}{lift[0]:+.4f}   RideGraph's lead {lead[0]:+.4f} ± {1.96 * lead[1:].std():.4f}", flush=True)


if __name__ == "__main__":
    main()
