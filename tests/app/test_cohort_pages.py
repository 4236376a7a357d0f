"""The Cohorts page's audiences other than intent, through Streamlit's own test runner."""

import shutil

import pytest

from ridegraph import Workspace
from ridegraph.views.snapshot import Snapshot
from tests.app.test_pages import opened, words
from tests.jobs.uplift.loop import after_a_trial


def chosen_by(way, workspace):
    return opened("cohorts", Snapshot(workspace.path)).radio[0].set_value(way).run()


def test_the_budget_shows_the_extra_rides_of_the_cohort_that_it_would_save(built_once):
    workspace = Workspace(built_once(after_a_trial) / "workspace")
    page = chosen_by("Uplift", workspace).number_input(key="budget").set_value(300).run()
    saved = workspace.create_cohort("x", uplift=True, budget=300, cost=1, dry_run=True)
    assert f"about {saved.treatment * saved.members['score'].mean():.0f} rides" in words(page)
    assert [metric.value for metric in page.metric[:2]] == [str(saved.size), str(saved.control)]
    assert len(page.get("plotly_chart")) == 2


def test_without_a_model_that_tells_people_apart_the_page_points_to_intent(town, tmp_path):
    workspace = Workspace(shutil.copytree(town.path, tmp_path / "workspace"))
    assert "Whom does a coupon persuade?" in words(chosen_by("Uplift", workspace))
    workspace.train_uplift()
    page = chosen_by("Uplift", workspace)
    assert "cannot tell" in words(page)
    assert not page.number_input
    assert "is serving" in words(opened("runs", Snapshot(workspace.path)))


@pytest.mark.parametrize(
    ("way", "said"),
    [
        ("Spend at risk", "most spend"),
        ("Unhappy rides", "bad ride"),
        ("Segment", "at random from the"),
        ("At random", "first trial"),
    ],
)
def test_other_audiences_can_be_saved(town, way, said):
    page = chosen_by(way, town)
    assert said in words(page)
    assert any(button.label == "Save as a cohort" for button in page.button)
