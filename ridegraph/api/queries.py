"""The methods of `Workspace` that keep Cypher queries."""

import pandas as pd

from ridegraph.api.base import WorkspaceBase
from ridegraph.jobs.network import saved_queries


class QueryMethods(WorkspaceBase):
    """The methods that save queries and list those that were run. None of them waits for a load or a training."""

    def save_query(self, name: str, cypher: str, *, replace: bool = False) -> None:
        """Save a read-only statement under a name, by which `query`, the command line and the app can run it.

        Args:
            name: Its name.
            cypher: The statement. A first line that starts with `//` describes it, and a line such as
                `// param: top = 20` gives a `$parameter` a default.
            replace: Whether it may take the place of a saved query of that name, whose text then goes to the history.

        Raises:
            InputError: The name is taken, or the statement would write or names someone who was forgotten.

        Examples:
            >>> city.save_query("low", "MATCH (r:Ride) WHERE r.rating <= $stars RETURN count(r)")
            >>> city.query(name="low", parameters={"stars": 3}).rows
            [[254]]
        """
        saved_queries.save(self._folder, name, cypher, replace=replace)

    def delete_query(self, name: str) -> None:
        """Remove a saved query. Cohorts that came from it keep their copy of its text.

        Args:
            name: Its name.

        Raises:
            InputError: No query of this name is saved.

        Examples:
            >>> city.delete_query("low")
        """
        saved_queries.delete(self._folder, name)

    def saved_queries(self) -> pd.DataFrame:
        """List the saved queries.

        Returns:
            The `name`, `saved_at` (in UTC) and `cypher` of each, by name.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> city.saved_queries()["name"].tolist()
            ['low']
        """
        return saved_queries.listed(self._folder)

    def query_history(self) -> pd.DataFrame:
        """List the last 200 distinct statements that were run in the app, from the command line or with `remember`.

        Returns:
            When each last ran (`at`, in UTC), its `rows` and its `cypher`, newest first. A text that `save_query`
            replaced is among them, with no `rows`.

        Raises:
            InputError: There is no workspace.

        Examples:
            >>> again = city.query(city.query_history()["cypher"][0])
        """
        return saved_queries.history(self._folder)
