UNWIND $rows AS row
MATCH (a:<source> {<source_key>: row.source})
MATCH (b:<target> {<target_key>: row.target})
MATCH (a)-[r:<type>]->(b)
<set_aside>
DELETE r
