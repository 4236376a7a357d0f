import pandas as pd
import pytest

from ridegraph import Workspace
from tests.app.samples import FORMULA, MARKUP
from tests.samples import QUICK, quick_workspace, save


@pytest.fixture(scope="session")
def town(city, built_once):
    """Both models and a cohort, on a city whose ids and labels would be markup or formulas if they were not text."""

    def trained_town(folder):
        workspace = quick_workspace(
            folder / "workspace", QUICK + "[intent]\nhorizon = 24\ntrees = 20\nmax_samples = 3000\n"
        )
        rides = pd.read_csv(city["rides"], dtype="str")
        busiest = rides["passenger_id"].value_counts().index
        names = {busiest[0]: MARKUP} | {passenger: FORMULA + passenger for passenger in busiest[1::2]}
        rides = rides.replace({"passenger_id": names}).assign(payment=rides["payment"] + MARKUP)
        workspace.load(save(folder, rides))
        workspace.train_intent(model="gbdt")
        workspace.create_cohort(
            MARKUP, random=True, size=60, holdout=0.5, at=rides["start_at"].sort_values().iloc[-400]
        )
        workspace.train()

    return Workspace(built_once(trained_town) / "workspace")
