UNWIND $rows AS row
MATCH (a:<source> {id: row.source})
MATCH (b:<target> {id: row.target})
MATCH (a)-[r:<type>]->(b)
DELETE r
