import hashlib

import pandas as pd
import pytest

from ridegraph.workspace.folder import Folder
from ridegraph.workspace.manifest import Manifest
from ridegraph.workspace.record.digests import id_digests
from ridegraph.workspace.record.record import Record


@pytest.mark.parametrize("container", [pd.Series, pd.Index])
@pytest.mark.parametrize("dtype", ["str", object])
@pytest.mark.parametrize("count", [0, 1, 25_000])
def test_few_ids_and_many_get_the_digests_that_workspaces_store(tmp_path, container, dtype, count):
    ids = [f"Zoë {number}" for number in range(count)]
    digests = id_digests(Record(Folder(tmp_path), Manifest(id="salt")), "driver", container(ids, dtype=dtype))
    assert digests.dtype == "str"
    assert digests.tolist() == [hashlib.sha256(f"salt:driver:{id}".encode()).hexdigest() for id in ids]
