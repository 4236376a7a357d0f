import json
import shutil

import pytest
from typer.testing import CliRunner

from ridegraph import Workspace
from ridegraph.cli.commands import doctor
from ridegraph.workspace.commit import begin_transaction
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import StoreChoice
from tests.samples import snapshot, write

CHECKS = ["manifest", "record", "runs", "lock", "leftovers", "disk", "store", "settings", "device"]


def faults(workspace):
    found = workspace.doctor().query("status != 'ok'")
    assert found["remedy"].str.len().gt(0).all()
    return {row.check: f"{row.status}: {row.finding} {row.remedy}" for row in found.itertuples()}


def examine(workspace, *flags):
    return CliRunner().invoke(doctor.app, ["--workspace", str(workspace.path), *flags])


def cut_short(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def test_a_sound_workspace_passes_and_is_not_touched(small):
    before = snapshot(small.path)
    done = examine(small, "--json")
    told = json.loads(done.stdout)
    assert (done.exit_code, told["ok"]) == (0, True)
    assert [(check["check"], check["status"]) for check in told["checks"]] == [(name, "ok") for name in CHECKS]
    assert snapshot(small.path) == before


def test_every_fault_is_told_at_once_and_none_is_mended(small):
    manifest = Folder(small.path).manifest()
    cut_short(small.path / "record" / manifest.record["rides"])
    (small.path / "runs" / manifest.rating_run / "nodes.parquet").unlink()
    shutil.rmtree(small.path / "graph")  # which is no fault, since it is a cache
    write(small.path, "[train]\nmodel = 'oracle'\ndevice = 'cuda:99'\n", "ridegraph.toml")
    before = snapshot(small.path)
    found = faults(small)
    assert list(found) == ["record", "runs", "settings", "device"]
    for check, words in zip(found, [manifest.record["rides"], "nodes", "oracle", "no GPU"], strict=True):
        assert found[check].startswith("broken")
        assert words in found[check]
    done = examine(small)
    assert done.exit_code == 1
    assert "Restore the workspace from a backup." in done.stdout
    assert snapshot(small.path) == before


@pytest.mark.parametrize("damage", ["cut short", "of an earlier state"])
def test_a_graph_that_is_not_whole_is_found_and_the_remedy_works(small, damage):
    folder = Folder(small.path)
    if damage == "cut short":
        cut_short(small.path / "graph" / folder.manifest().graph / "graph.lbug")
    else:
        earlier = shutil.copy(small.path / "graph" / folder.manifest().graph / "graph.lbug", small.path.parent)
        small.undo()
        small.query("RETURN 1")
        shutil.copy(earlier, small.path / "graph" / folder.manifest().graph)
    found = faults(small)
    assert list(found) == ["store"]
    assert "`ridegraph rebuild`" in found["store"]
    small.rebuild()
    assert faults(small) == {}


def test_it_names_a_writer_without_waiting_and_does_not_call_its_files_leftovers(small):
    with begin_transaction(Folder(small.path), "train") as change:
        change.new_path("runs").mkdir()
        found = small.doctor().set_index("check")
        killed = Workspace(shutil.copytree(small.path, small.path.with_name("as if killed")))
    assert set(found["status"]) == {"ok"}
    assert "`train` (process" in found["finding"]["lock"]
    assert faults(killed)["leftovers"].startswith("warning: A command was cut short")


def test_an_error_is_shown_whole_beside_the_remedy_of_its_check(small):
    write(small.path, "[train]\nmodel = 'oracle'\n", "ridegraph.toml")
    with begin_transaction(Folder(small.path), "choose a server that was never started") as transaction:
        transaction.update(store=StoreChoice(kind="local"))
        transaction.commit()
    settings, store = (small.doctor().set_index("check").loc[check] for check in ("settings", "store"))
    assert settings["finding"].startswith("There is no model 'oracle'. Choose --model from ")
    assert "ridegraph.toml" in settings["remedy"]
    assert "is not running. Start it with `ridegraph neo4j start`" in store["finding"]
    assert "server is running" in store["remedy"]


@pytest.mark.parametrize(
    ("manifest", "words"), [(None, "no workspace"), ("{", "damaged"), ('{"format": 99}', "Upgrade RideGraph")]
)
def test_without_a_manifest_it_still_checks_the_device(tmp_path, manifest, words):
    if manifest:
        write(tmp_path, manifest, "manifest.json")
    assert Workspace(tmp_path).doctor()["check"].tolist() == ["manifest", "settings", "device"]
    assert words in faults(Workspace(tmp_path))["manifest"]
