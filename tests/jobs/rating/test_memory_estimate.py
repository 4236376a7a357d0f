"""A job that cannot fit says so before it starts."""

import pytest

from ridegraph import RideGraphError
from ridegraph.memory import cgroup_room
from tests.samples import snapshot, write

V2, V1 = "sys/fs/cgroup", "sys/fs/cgroup/memory"


@pytest.mark.parametrize(
    ("files", "room"),
    [
        ({}, []),
        (
            {"proc/self/cgroup": "0::/jobs/own\n", f"{V2}/jobs/own/memory.max": "max\n"}
            | {f"{V2}/jobs/memory.{n}": text for n, text in (("max", "900\n"), ("current", "800\n"))}
            | {f"{V2}/jobs/memory.stat": "anon 700\ninactive_file 60\nactive_file 40\n"},
            [200],
        ),
        (
            {"proc/self/cgroup": "5:cpu:/\n4:memory:/docker/abc\n", f"{V1}/memory.stat": "total_inactive_file 5\n"}
            | {f"{V1}/memory.limit_in_bytes": "500\n", f"{V1}/memory.usage_in_bytes": "200\n"},
            [305],
        ),
    ],
)
def test_a_containers_limit_is_found_and_its_file_cache_counts_as_free(tmp_path, files, room):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write(tmp_path, text, name)
    assert list(cgroup_room(tmp_path)) == room


def test_training_and_predicting_refuse_before_they_start_unless_told_to_try(trained, city, monkeypatch):
    monkeypatch.setattr("ridegraph.memory.cgroup_room", lambda _: [2**20])
    files = snapshot(trained.path)
    for job in (trained.train, lambda: trained.predict(city["rides"])):
        with pytest.raises(RideGraphError, match=r"needs about 0\.\d GiB of memory, and only 0\.0 GiB is free"):
            job()
    assert snapshot(trained.path) == files
    assert len(trained.predict())  # which only reads stored scores
    monkeypatch.setenv("RIDEGRAPH_SKIP_MEMORY_CHECK", "1")
    assert len(trained.predict(city["rides"]))


def test_the_need_grows_with_the_settings(trained):
    write(trained.path, "[phine]\nembedding_size = 2_000_000_000\n", "ridegraph.toml")
    with pytest.raises(RideGraphError, match="lower embedding_size"):
        trained.train()
