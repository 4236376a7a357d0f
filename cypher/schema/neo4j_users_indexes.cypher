// The indexes that a user added. A constraint makes its own index, and every new database has the lookup indexes.
SHOW INDEXES YIELD name, type, owningConstraint, createStatement
WHERE type <> 'LOOKUP' AND owningConstraint IS NULL AND NOT name STARTS WITH 'ridegraph_'
RETURN createStatement
