"""Working on a workspace's record alone."""

from contextlib import contextmanager
from unittest.mock import patch

from graph.stores.embedded import EmbeddedStore
from ridegraph.workspace.folder import Folder
from ridegraph.workspace.record.intent_data import IntentSources
from ridegraph.workspace.record.record import Record


def sources(workspace):
    folder = Folder(workspace.path)
    return IntentSources(Record(folder, folder.manifest()))


@contextmanager
def without_graph():
    """Writing the graph is most of a small change's time. Whatever next reads it will rebuild it."""
    with patch.object(EmbeddedStore, "write", lambda *arguments, **options: None):
        yield
