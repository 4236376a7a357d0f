"""What users added to the server's database, and must find again after it is replaced: indexes and constraints."""

import json
from pathlib import Path

from neo4j.exceptions import ClientError

from graph import cypher_files
from graph.stores.bolt import Bolt


def save_additions(bolt: Bolt, file: Path) -> None:
    """Write the statements that make them again. The file appears whole or not at all."""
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
    """Make what `save_additions` wrote down, if it wrote anything. It is safe to repeat after a kill."""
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
