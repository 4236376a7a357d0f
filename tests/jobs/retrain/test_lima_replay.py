"""A real fleet's ten months, through the inbox one at a time."""

import numpy as np
import pandas as pd

from tests.samples import QUICK, quick_workspace, save

SETTINGS = f"{QUICK}[train]\nmodel = 'phine'\n[retrain]\nsettle_seconds = 0\nintent = false\nkeep_runs = 1\n"
CORRUPT, SCRAMBLED, WORSE = 4, 9, 10


def test_bad_nights_replace_no_model(real_data, tmp_path):
    rides = pd.read_csv(real_data / "lima" / "rides.csv", dtype="str")
    workspace, inbox, nights = quick_workspace(tmp_path / "workspace", SETTINGS), tmp_path / "inbox", {}
    inbox.mkdir()
    for month, rows in rides.groupby(pd.to_datetime(rides["start_at"]).dt.month):
        if month == SCRAMBLED:
            rated = rows["driver_score"].isin(list("12345"))
            rows.loc[rated, "driver_score"] = np.random.default_rng(0).permutation(rows.loc[rated, "driver_score"])
        file = save(inbox, rows, f"{month}.csv")
        if month == 1:
            workspace.load(file, mapping={"rating": "driver_score"})
            by_hand = workspace.train().run
        if month == CORRUPT:
            (inbox / "extra.parquet").write_bytes(rows.to_parquet()[:5000])
        nights[month] = workspace.retrain(inbox, model="mean" if month == WORSE else None)
        assert workspace.status().run == nights[month].rating["run"]

    assert [month for month in nights if nights[month].set_aside] == [CORRUPT]
    assert "cut short or damaged" in (inbox / "set-aside" / "extra.parquet.reason.txt").read_text()
    assert (workspace.status().rides, workspace.status().rated, len(workspace.loads())) == (12_039, 4_600, 10)
    assert workspace.query("MATCH (r:Ride) RETURN count(r.predicted_rating)").rows == [[12_039]]

    def has_lost_its_link(night):
        return any(shift["drifted"] for shift in night.drift if shift["name"].startswith("agreement"))

    assert [month for month in nights if has_lost_its_link(nights[month])] == [SCRAMBLED]
    assert "Drift in the ratings: agreement with" in nights[SCRAMBLED].attention[0]
    assert [month for month in nights if "--trust-ratings" in str(nights[month].attention)] == [SCRAMBLED]
    for month, outcome in ((WORSE, "reject"), (SCRAMBLED, "wait")):
        assert nights[month].rating["outcome"] == outcome
        assert nights[month].rating["run"] == nights[month - 1].rating["run"]

    promoted = [night.rating for night in nights.values() if night.rating["outcome"] == "promote"]
    assert len(promoted) >= 3 and any(verdict["warm_start"] for verdict in promoted)
    assert set(workspace.runs()["run"]) == {by_hand, promoted[-2]["run"], promoted[-1]["run"]}
