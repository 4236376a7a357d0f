"""The speed benchmarks' own measuring. Their targets are not tested."""

import pytest

from benchmarks.speed.timing import measure_stages
from tests.samples import random_rides, save


@pytest.mark.slow
def test_a_command_is_measured_by_the_stages_that_it_announces(tmp_path):
    stages = measure_stages("load", save(tmp_path, random_rides(50)), "--workspace", tmp_path / "workspace")
    assert list(stages) == ["Starting", "Reading files", "Checking rows", "Drawing the spots"]
    assert stages["Drawing the spots"].peak > 0.05


@pytest.mark.slow
def test_a_command_that_fails_gives_no_timing(tmp_path):
    with pytest.raises(RuntimeError, match="does not exist"):
        measure_stages("load", tmp_path / "absent.csv", "--workspace", tmp_path / "workspace")
