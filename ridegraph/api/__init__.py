"""The public `Workspace`. It only delegates; jobs that need torch are imported when they are called."""

from ridegraph.api.cohorts import CohortMethods
from ridegraph.api.data import DataMethods
from ridegraph.api.intent import IntentMethods
from ridegraph.api.operations import OperationMethods
from ridegraph.api.opt_outs import OptOutMethods
from ridegraph.api.privacy import PrivacyMethods
from ridegraph.api.ratings import RatingMethods


class Workspace(
    DataMethods, PrivacyMethods, RatingMethods, IntentMethods, CohortMethods, OptOutMethods, OperationMethods
):
    """One city's rides, graph and models, in one folder. Nothing is created until the first change.

    `path` defaults to RIDEGRAPH_WORKSPACE, else ./ridegraph-workspace. `progress` is called during long work with a
    stage's name, the work done and its total (0 where unknown). A method that raises leaves the workspace as it was,
    but for the steps that `retrain` had finished.
    """
