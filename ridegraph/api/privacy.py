"""The methods of `Workspace` that erase people or their contact details, and let people back in."""

from ridegraph.api.base import WorkspaceBase
from ridegraph.jobs.data.forget import contacts, people
from ridegraph.jobs.network import server
from ridegraph.results import ForgetReport


class PrivacyMethods(WorkspaceBase):
    """The methods that erase people and contact details."""

    def forget(self, *ids: str | int, entity: str | None = None, dry_run: bool = False) -> ForgetReport:
        """Erase passengers or drivers from every file of the workspace, and keep their rows out of later loads.

        This cannot be undone. If the workspace has a Neo4j server of its own, its database is replaced.

        Args:
            *ids: The people to erase, all passengers or all drivers.
            entity: "passenger" or "driver". It is needed only where the ids could be either.
            dry_run: Report what would go, and change nothing.

        Returns:
            The rows and files that held them, and a warning for each place that could not be reached.

        Raises:
            InputError: Nothing holds any of the ids, or they could be either kind of person.
            RideGraphError: The Neo4j server in use does not answer.

        Examples:
            >>> city.forget("p17").people
            1
        """
        return people.forget(self._folder, self._progress, [str(id) for id in ids], entity, dry_run=dry_run)

    def forget_contacts(self, *, dry_run: bool = False) -> ForgetReport:
        """Erase stored columns of names, phone numbers and e-mail addresses from every file of the workspace.

        A column that a load named with `factors` was asked for, and stays.

        Args:
            dry_run: Report what would go, and change nothing.

        Returns:
            A report whose `entity` is "contacts", and whose `removed` counts the stored values of each `table.column`.

        Raises:
            InputError: There is no workspace, or its Neo4j holds others' data under RideGraph's labels or types.
            RideGraphError: Another command is changing the workspace, or the Neo4j server in use does not answer.

        Examples:
            >>> city.forget_contacts().removed
            {'drivers.phone': 120}
        """
        return contacts.forget_contacts(self._folder, self._progress, dry_run=dry_run)

    def clear_neo4j(self, uri: str) -> bool:
        """Delete this workspace's graph from a Neo4j server of yours that it no longer uses.

        Args:
            uri: The server's address. Its login comes from RIDEGRAPH_NEO4J_USER and RIDEGRAPH_NEO4J_PASSWORD.

        Returns:
            Whether the server held the graph. Another workspace's graph is left alone.

        Raises:
            InputError: The server is the store in use, or holds others' data under RideGraph's labels or types.
            RideGraphError: The server does not answer, or refuses the login.

        Examples:
            >>> city.clear_neo4j("bolt://localhost:7687")
            True
        """
        return server.clear(self._folder, self._progress, uri)

    def readmit(self, *ids: str | int) -> int:
        """Let later loads bring in people who were forgotten. Nothing of theirs comes back until it is loaded again.

        Args:
            *ids: The people to readmit.

        Returns:
            How many were readmitted.

        Raises:
            InputError: One of them was never forgotten here.

        Examples:
            >>> city.readmit("p17")
            1
        """
        return people.readmit(self._folder, [str(id) for id in ids])
