"""Reaching a Neo4j server, and saying in one line why that failed."""

import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from graph.errors import BadRequestError, GraphError


@dataclass(frozen=True)
class Bolt:
    """The address and login of a Neo4j database. An address that is not valid raises BadRequestError.

    Attributes:
        database: Its name, or None for the user's home database.
        variables: How the names of the environment variables with this login begin, for messages.
    """

    uri: str
    user: str
    password: str | None = field(repr=False)
    database: str | None = None
    variables: str = "RIDEGRAPH_NEO4J"

    def __post_init__(self) -> None:
        if "@" in self.uri:  # the address is remembered and printed, so it must not be echoed here either
            raise BadRequestError(
                "The Neo4j address holds a user or password. Leave them out, and set RIDEGRAPH_NEO4J_USER and "
                "RIDEGRAPH_NEO4J_PASSWORD instead."
            )
        if not re.fullmatch(r"(bolt|neo4j)(\+s|\+ssc)?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?/?", self.uri):
            raise BadRequestError(f"{self.uri!r} is not a Neo4j address. Write it like bolt://localhost:7687.")

    def driver(self) -> neo4j.Driver:
        """Return a new driver, which the caller must close. It does not connect until it is used."""
        is_here = re.match(r"bolt://(localhost|127\.0\.0\.1|\[::1\])(:|/|$)", self.uri)
        return neo4j.GraphDatabase.driver(
            self.uri,
            auth=(self.user, self.password) if self.password else None,
            connection_timeout=10,
            max_transaction_retry_time=5 if is_here else 30,  # any other may be failing over, or restarting
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the driver's errors inside the block into a GraphError of one line."""
        try:
            yield
        except AuthError as error:
            raise GraphError(
                f"Neo4j at {self.uri} refused the login. Check {self.variables}_USER and {self.variables}_PASSWORD."
            ) from error
        except Neo4jError as error:
            raise GraphError(f"Neo4j at {self.uri} reported: {first_line(error.message)}") from error
        except DriverError as error:
            if refusal := _certificate_fault(error):
                raise GraphError(
                    f"The certificate of Neo4j at {self.uri} is not trusted ({refusal}). Name its authority's "
                    "certificate in SSL_CERT_FILE, or if the server signed its own, write +ssc in place of +s."
                ) from error
            raise GraphError(
                f"Neo4j at {self.uri} does not answer. Check that the server is running and the address is right."
            ) from error


def _certificate_fault(error: BaseException | None) -> str | None:
    """Return why a certificate was refused, if that is among an error's causes."""
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error.verify_message if error else None
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__ or error.__context__]
    return next(filter(None, map(_certificate_fault, causes)), None)


def first_line(message: str | None) -> str:
    """Return the first line of a server's message, which leaves out the query that it quotes."""
    return (message or "no reason").strip().splitlines()[0]
