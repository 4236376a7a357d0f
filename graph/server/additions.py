"""Carrying the indexes and constraints that users added to a database over to the one that replaces it."""

import json
from pathlib import Path

from neo4j.exceptions import ClientError

from graph import cypher_files
from graph.stores.bolt import Bolt


def save_additions(bolt: Bolt, file: Path) -> None:
    """Write the statements that create the users' indexes and constraints. The file is never half written."""
    with bolt.explained(), bolt.driver() as driver:
        statements = [
            row["createStatement"]
            for query in ("schema/neo4j_users_constraints", "schema/neo4j_users_indexes")
            for row in driver.execute_query(cypher_files.read(query), database_=bolt.database).records
        ]
    partial = file.with_suffix(".partial")
    partial.write_text(json.dumps(statements), encoding="utf-8")
    partial.replace(file)


def restore_additions(bolt: Bolt, file: Path) -> None:
    """Run the statements that `save_additions` wrote, if any, and delete the file. It is safe to repeat."""
    if not file.exists():
        return
    with bolt.explained(), bolt.driver() as driver:
        for statement in json.loads(file.read_bytes()):
            try:
                driver.execute_query(statement, database_=bolt.database)
            except ClientError as error:
                if "AlreadyExists" not in str(error.code):
                    raise
    file.unlink()
