UNWIND $rows AS row
MATCH (a:<source> {id: row.source})
MATCH (b:<target> {id: row.target})
CREATE (a)-[:<type> {<properties>}]->(b)
