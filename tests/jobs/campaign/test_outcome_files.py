"""`campaign report FILE`."""

import pandas as pd
import pytest
from statsmodels.stats import proportion, weightstats

from ridegraph import InputError
from tests.samples import save, write


def people(arm, size, clicks, **more):
    return pd.DataFrame({"arm": arm, "clicked": [1] * clicks + [0] * (size - clicks), **more})


@pytest.fixture
def report(workspace, tmp_path):
    def run(*parts, outcome="clicked", **options):
        file = write(tmp_path, parts[0]) if isinstance(parts[0], str) else save(tmp_path, pd.concat(parts))
        return workspace.campaign_report(file, outcome=outcome, **options)

    return run


def test_hillstroms_lifts_and_intervals(real_data, cli, tmp_path):
    file, flags = real_data / "hillstrom.csv", ["--arm", "segment", "--control", "No E-Mail"]
    result = cli("campaign", "report", file, *flags, "--outcome", "visit", "--outcome", "spend", "--json")
    assert [(row["arm"], round(row["lift"], 4)) for row in result["arms"]] == [
        ("No E-Mail", 0),
        ("Mens E-Mail", 0.0766),
        ("Womens E-Mail", 0.0452),
    ]
    arms = dict(list(pd.read_csv(file).groupby("segment")))
    control = arms["No E-Mail"]
    for visit, spend in zip(result["arms"][1:], result["other_outcomes"][1:], strict=True):
        arm = arms[visit["arm"]]
        assert (visit["size"], visit["rate"]) == (len(arm), pytest.approx(arm["visit"].mean()))
        counts = arm["visit"].sum(), len(arm), control["visit"].sum(), len(control)
        assert (visit["lift_low"], visit["lift_high"]) == pytest.approx(proportion.confint_proportions_2indep(*counts))
        means = weightstats.CompareMeans.from_data(arm["spend"], control["spend"])
        assert (spend["lift_low"], spend["lift_high"]) == pytest.approx(means.tconfint_diff(usevar="unequal"))


def test_the_command_answers_in_words_saves_its_figures_and_needs_no_workspace(cli, tmp_path):
    file = save(tmp_path, pd.concat([people("control", 1000, 100), people("=A", 1000, 200), people("B", 1000, 101)]))
    flags = ["--outcome", "clicked", "--cost", 2, "--out", tmp_path / "out.csv", "--workspace", tmp_path / "none"]
    text = cli("campaign", "report", file, *flags)
    assert "clicked: '=A' raised it by 10.00 points. 'B' made no clear difference." in text
    saved = pd.read_csv(tmp_path / "out.csv")
    assert list(saved["arm"]) == ["control", "'=A", "B"]
    assert list(saved["cost_per_extra"][1:]) == pytest.approx([20, float("nan")], nan_ok=True)
    assert not (tmp_path / "none").exists()


def test_cost_per_extra_counts_coupons_sent_and_used(report):
    arms = people("control", 1000, 100), people("good", 1000, 300), people("bad", 1000, 90)
    control, bad, good = report(*arms, cost=0.1, cost_per_use=5).arms
    assert good["cost_per_extra"] == pytest.approx((1000 * 0.1 + 300 * 5) / 200)
    assert good["cost_per_extra_low"] < good["cost_per_extra"] < good["cost_per_extra_high"]
    assert good["relative_lift"] == pytest.approx(2)
    assert control["cost_per_extra"] is bad["cost_per_extra"] is bad["cost_per_extra_high"] is None


def test_segments_have_their_own_control_and_coupon_types_share_one(report):
    result = report(
        people("control", 100, 10, phone="ios"),
        people("control", 100, 30, phone="android"),
        people("sent", 100, 50, phone="ios", coupon="luxury"),
        people("sent", 100, 30, phone="android", coupon="ordinary"),
        by=["Phone", "coupon"],
    )
    lifts = {row["value"]: row["lift"] for row in result.segments if row["arm"] == "sent"}
    assert lifts == pytest.approx({"ios": 0.4, "android": 0, "luxury": 0.3, "ordinary": 0.1})
    (warning,) = result.warnings
    assert "no 'coupon'" in warning


def test_many_numbers_become_quartiles_and_many_labels_are_cut_short(report):
    columns = {"age": [*range(1, 101), None], "town": [f"t{i % 50}" for i in range(101)]}
    result = report(people("control", 101, 5, **columns), people("sent", 101, 9, **columns), by=["age", "town"])
    sent = result.to_frame().query("arm == 'sent'")
    assert list(sent.query("by == 'age'")["value"]) == ["1 to 25", "26 to 50", "51 to 75", "76 to 100", "(empty)"]
    assert sent.query("by == 'town'")["size"].agg(["count", "sum"]).tolist() == [21, 101]


def test_waves_are_compared_within_themselves(report):
    result = report(
        *(people("sent", 900, 450, week=1), people("control", 100, 50, week=1)),
        *(people("sent", 500, 50, week=2), people("control", 500, 50, week=2)),
        people("sent", 70, 70, week=3),
        wave="week",
    )
    assert (result.waves, result.arms[1]["size"], result.arms[1]["lift"]) == (3, 1470, pytest.approx(0))
    assert result.arms[0]["rate"] == pytest.approx(500 / 1400)
    assert "70 passengers had no control" in result.warnings[0]


def test_repeating_every_row_does_not_narrow_the_interval(report):
    arms = [
        people(arm, 200, n, user_id=[f"{arm}{i}" for i in range(200)]) for arm, n in (("control", 40), ("sent", 60))
    ]
    once, thrice = report(*arms), report(*arms * 3)
    assert thrice.arms[1]["lift_low"] == pytest.approx(once.arms[1]["lift_low"])
    assert "800 rows repeat a passenger" in thrice.warnings[0]


def named(arm, size, clicks, prefix=None, **more):
    return people(arm, size, clicks, passenger_id=[f"{prefix or arm}{i}" for i in range(size)], **more)


def test_people_in_two_arms_are_left_out_and_counted(report):
    both = named("control", 100, 30, "both"), named("sent", 100, 30, "both")
    result = report(named("control", 100, 10), named("sent", 100, 30), *both)
    assert [(row["size"], row["rate"]) for row in result.arms] == [(100, 0.1), (100, 0.3)]
    assert (result.in_two_arms, "100 people in two arms" in result.warnings[0]) == (100, True)
    with pytest.raises(InputError, match="leaves no arms to compare"):
        report(*both)
    by_wave = [part.assign(wave=wave) for wave, part in enumerate(both)]
    others = named("sent", 50, 5, wave=0), named("control", 50, 5, wave=1)
    assert [row["size"] for row in report(*by_wave, *others).arms] == [150, 150]


@pytest.mark.parametrize("header", ["passenger_id", "customer"])
@pytest.mark.parametrize("worth", [1, 12.5])
def test_rows_that_repeat_an_outcome_make_no_lift(report, header, worth):
    rows = pd.concat([named("control", 100, 10), named("sent", 100, 10), *[named("sent", 10, 10)] * 4])
    rows = rows.assign(clicked=rows["clicked"] * worth).rename(columns={"passenger_id": header})
    assert [(row["size"], row["lift"]) for row in report(rows).arms] == [(100, 0), (100, pytest.approx(0))]


def test_a_persons_different_amounts_are_added_up_unless_rows_may_be_copies(report):
    text = "passenger_id,arm,clicked\na,control,4\nb,sent,5\nb,sent,7\n"
    assert [row["rate"] for row in report(text).arms] == [4, 12]
    with pytest.raises(InputError, match="row 5 is the same as an earlier row"):
        report(text + "b,sent,7\n")


def test_an_arm_of_one_row_gets_no_verdict(cli, tmp_path):
    file = save(tmp_path, pd.concat([people("control", 100, 10), people("sent", 100, 10), people("undefined", 1, 1)]))
    asked = ["campaign", "report", file, "--outcome", "clicked", "--cost", 1]
    text, stray = cli(*asked), cli(*asked, "--json")["arms"][-1]
    assert ("raised" in text, "'undefined' gets no verdict" in text) == (False, True)
    assert [stray[key] for key in ("lift_low", "p_value", "cost_per_extra")] == [None] * 3


def test_an_effect_that_was_not_found_has_no_price_but_a_size_that_would_settle_it(cli, tmp_path):
    file = save(tmp_path, pd.concat([people("control", 1000, 100), people("sent", 1000, 110)]))
    asked = ["campaign", "report", file, "--outcome", "clicked", "--cost", 2]
    text, row = cli(*asked), cli(*asked, "--json")["arms"][1]
    assert [row[f"cost_per_extra{end}"] for end in ("", "_low", "_high")] == [None] * 3
    each_arm = proportion.samplesize_proportions_2indep_onetail(0.01, 0.1, power=0.8)
    assert row["size_needed"] == pytest.approx(2 * each_arm, rel=0.05)
    assert ("cost" in text, f"about {row['size_needed']:,} people" in text) == (False, True)


@pytest.mark.parametrize(
    ("control", "plan", "warned"),
    [(1030, {"control": 0.1}, False), (850, {"control": 0.1}, True), (1000, {"control": 0.5, "sent": 0.5}, True)],
)
def test_arm_sizes_are_checked_against_the_plan(report, control, plan, warned):
    result = report(people("control", control, 5), people("sent", 9000, 500), plan=plan, cost=1)
    assert ["do not match the plan" in warning for warning in result.warnings] == [True] * warned
    assert (result.arms[1]["cost_per_extra"] is None) == warned


@pytest.mark.parametrize(
    ("text", "options", "rates", "warning"),
    [
        ("Arm;Clicked\nControl;no\nControl;YES\nsent;true\n", {}, [0.5, 1], ""),
        ("arm,clicked,client\ncontrol,0,ios\nsent,1,ios\n", {}, [0, 1], ""),
        ("arm,clicked,user_id,customer_id\ncontrol,0,1,1\nsent,1,1,2\n", {}, [0, 1], ""),
        ("arm;clicked\n0.0;1,5 €\n1.0;2,50 €\n", {"control": 0}, [1.5, 2.5], ""),
        ("arm,clicked\nNone,0\n,1\nsent,1\n", {"control": "None"}, [0.5, 1], ""),
        ("arm,clicked\ncontrol,\nsent,\nsent,1\n", {}, [0, 0.5], "count as 0"),
        ("arm,clicked\ncontrol,0\nsent,\nsent,1\n", {}, [0, 1], "left out as unknown"),
    ],
)
def test_files_as_people_save_them(report, text, options, rates, warning):
    result = report(text, **options)
    assert [row["rate"] for row in result.arms] == rates
    assert len(result.warnings) == bool(warning)
    assert warning in "".join(result.warnings)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("sent,maybe", {}, "row 3, column 'clicked': 'maybe' is not an outcome"),
        (",1", {}, "row 3, column 'arm' is empty"),
        ("sent,1,1", {}, "row 3: it does not have the header's 2 cells"),
        ("control,1", {}, "holds 1 different value,"),
        ("sent,1", {"control": "held"}, "no arm 'held'. Give --control one of 'control', 'sent'"),
        ("sent,1", {"outcome": "rode"}, "no column named 'rode'. Give --outcome one of"),
        ("sent,1", {"outcome": ()}, "--outcome clicked"),
        ("sent,1", {"plan": {"control": 10}}, "add up to 1"),
        ("sent,1", {"cost": -1}, "--cost -1"),
    ],
)
def test_bad_input_is_named(report, rows, options, message):
    with pytest.raises(InputError, match=message):
        report(f"arm,clicked\ncontrol,0\n{rows}\n", **options)
