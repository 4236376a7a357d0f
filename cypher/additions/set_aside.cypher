// Keeps the properties that others put on r, which is about to be deleted, until put_back.cypher runs. They wait in
// the database itself, so a write that is cut short loses none. $own has RideGraph's properties of each type, and
// $blank a null for each of those that does not tell two relationships between the same nodes apart.
FOREACH (added IN [key IN keys(r) WHERE NOT key IN $own[type(r)]][..1] |
  CREATE (a)-[aside:RIDEGRAPH_ASIDE]->(b)
  SET aside = properties(r), aside += $blank[type(r)], aside.ridegraph_type = type(r)
)
