// Gives what set_aside.cypher kept to the relationships that took the old ones' places, if any did.
MATCH (a)-[aside:RIDEGRAPH_ASIDE]->(b)
CALL (a, aside, b) {
  CALL (a, aside, b) {
    MATCH (a)-[r:<types>]->(b)
    WHERE type(r) = aside.ridegraph_type AND all(key IN $own[type(r)] WHERE aside[key] IS NULL OR aside[key] = r[key])
    SET r += properties(aside)
    REMOVE r.ridegraph_type
  }
  DELETE aside
} IN TRANSACTIONS OF 20000 ROWS
