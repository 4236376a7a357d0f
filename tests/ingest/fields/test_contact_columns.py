"""Names, phone numbers and e-mail addresses are not stored, and rating-like columns are recognised."""

import pandas as pd
import pytest

from ridegraph.ingest.schema.rules import ColumnRules, plain_name
from tests.samples import random_rides, read, save, snapshot, stored, write

pytestmark = pytest.mark.usefixtures("graphless")
NAMES = ["Ann Quill", "Bo de Vries"]
CONTACTS = {
    "Passenger Name": NAMES,
    "driverFirstName": ["Ann", "Bo"],
    "name": NAMES,
    "Nombre del conductor": NAMES,
    "nome_do_passageiro": NAMES,
    "Nachname": ["Quill", "Vries"],
    "Prénom": ["Ann", "Bo"],
    "乘客姓名": ["王堃", "李雷"],
    "driver": NAMES,
    "phone": ["5550100", "5550101"],
    "Teléfono": ["987 654 321", "987654322"],
    "司机手机号": ["138****0100", "13800000101"],
    "emergency_contact_no": ["3125550100", "3125550101"],
    "E-Mail": ["ann at example", "bo at example"],
    "login": ["ann@example.com", None],
    "reach": ["+1 312 555 0100", "(312) 555-0101"],
    "home_address": ["1 High Street", "2 Low Road"],
}
OTHERS = {
    "passenger_age": ["31", "45"],
    "driver_gender": ["f", "m"],
    "zone_name": ["San Borja", "Jesús María"],
    "origin_zone": ["San Borja", "Jesús María"],
    "driver_company_name": ["Choice Taxi Association", "Blue Diamond"],
    "product_name": ["Comfort", "Black"],
    "Name": ["UberX", "Lux Black"],
    "pickup_address": ["1 High Street", "2 Low Road"],
    "mobile_site_booking": ["0", "1"],
    "mobile": ["0", "1"],
    "email_verified": ["yes", "pending"],
    "Phone": ["iPhone 12", "Android"],
    "phone_verified_on": ["2024-01-05", "2024-02-06"],
    "census_tract": ["17031832000", "17031080300"],
    "request_lat": ["+41.892931", "+41.883152"],
    "payout": ["1 234 567", "123 456 789"],
}


def extras_of(tmp_path, columns):
    (account,) = read(save(tmp_path, random_rides(2).assign(**columns))).accounts
    return account


def test_contact_columns_are_left_out_with_a_notice(tmp_path):
    account = extras_of(tmp_path, CONTACTS)
    assert account.extras == {}
    (notice,) = account.warnings
    assert all(repr(header) in notice for header in CONTACTS)
    assert "--factor passenger_name" in notice


def test_age_gender_and_the_names_of_places_and_products_stay(tmp_path):
    assert list(extras_of(tmp_path, OTHERS).extras) == list(OTHERS)


def test_no_file_of_the_workspace_holds_a_contact_not_even_of_a_rejected_row(workspace, tmp_path):
    text = (
        "ride_id,passenger_id,start_at,start_lat,start_lon,fare,passenger_name,phone\n"
        "r1,p1,2024-05-01 08:00,45,10,quill@example.com,Ann Quill,3125550100\n"
        "r2,p2,soon,45,10,7,Bo Quill,3125550101\n"
        "r3,p3,2024-05-01 09:00,45,10,8,Quill, Cy,3125550102\n"
    )
    report = workspace.load(write(tmp_path, text), ignore=["phone"], allow_rejects=True)
    assert (report.added, report.rejected) == (1, 2)
    assert "r2 | p2 | soon" in pd.read_csv(report.rejects_file)["text"][0]
    kept = [str(report), stored(workspace).to_csv(), workspace.loads().to_csv(), str(snapshot(workspace.path))]
    assert not [secret for secret in ("quill", "312555010") if secret in " ".join(kept).lower()]


def test_a_stray_contact_is_taken_out_of_free_text(tmp_path):
    rides = random_rides(10).assign(note=["call +1 312 555 0100 first", "bo@example.com", *["gate 2"] * 8])
    intake = read(save(tmp_path, rides.assign(start_lat=[45, None, *[45] * 8])), allow_rejects=True)
    assert set(intake.table["f_note"]) == {"call [contact] first", "gate 2"}
    assert intake.accounts[0].rejects["text"].iloc[0].endswith("| [contact]")


def test_a_profile_keeps_a_contact_column_only_if_it_is_named_and_any_id(workspace, tmp_path):
    file = write(tmp_path, "passenger_id,name,email,age\nann@example.com,Ann,a@example.com,31\n")
    workspace.load(file, table="passengers", as_of="2024-01-01", factors=["email"])
    row = stored(workspace, "passengers").drop(columns="as_of").iloc[0]
    assert row.to_dict() == {"passenger_id": "ann@example.com", "f_age": 31, "f_email": "a@example.com"}


def test_stored_phone_numbers_are_recognised_as_numbers_too():
    from ridegraph.ingest.fields.contact_columns import holds_contacts

    numbers = pd.Series([13125550100.0, None, 13125550101.0])
    found = [holds_contacts("passengers", name, numbers) for name in ("phone", "contact", "tract", "passenger_id")]
    assert found == [True, True, False, False]


def test_rating_like_columns_are_held_back_however_they_are_spelled():
    like = "avg_rating avgRating avgrating stars_given avgstars MeanScore low_ratings 5star_share complaints nota_media"
    unlike = "age trips start_zone operating_area signup_channel restarts hourly_rate"
    held = [name for name in f"{like} {unlike}".split() if ColumnRules().holds_back(plain_name(name))]
    assert held == like.split()
