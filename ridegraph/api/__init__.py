"""The public `Workspace`, put together from a class of methods for each subject.

Its methods only pass their arguments on to `ridegraph.jobs`. Jobs that need PyTorch are imported when they are called.
"""

from ridegraph.api.cohorts import CohortMethods
from ridegraph.api.data import DataMethods
from ridegraph.api.intent import IntentMethods
from ridegraph.api.operations import OperationMethods
from ridegraph.api.opt_outs import OptOutMethods
from ridegraph.api.privacy import PrivacyMethods
from ridegraph.api.queries import QueryMethods
from ridegraph.api.ratings import RatingMethods
from ridegraph.api.reports import ReportMethods
from ridegraph.api.retention import RetentionMethods
from ridegraph.api.travel import TravelMethods
from ridegraph.api.uplift import UpliftMethods


class Workspace(
    DataMethods,
    QueryMethods,
    PrivacyMethods,
    RatingMethods,
    TravelMethods,
    ReportMethods,
    RetentionMethods,
    IntentMethods,
    UpliftMethods,
    CohortMethods,
    OptOutMethods,
    OperationMethods,
):
    """One city's rides, graph and models, kept in one folder. Nothing is created until the first change.

    Bad input raises `InputError`. Any other failure raises its parent `RideGraphError`, as does a method that would
    change the workspace while another command is doing so. A method that raises leaves the workspace as it was, except
    that `retrain` keeps the steps that it had finished.

    Args:
        path: The folder. Default: the environment's RIDEGRAPH_WORKSPACE, else ./ridegraph-workspace.
        progress: A function to call during long work, with the stage's name, the work done, and its total, which is
            0 where it is not known.

    Examples:
        >>> city = Workspace("lima")
        >>> report = city.load("rides.csv", mapping={"rating": "driver_score"})
        >>> result = city.train()
        >>> to_call = city.calls(top=20)
    """
