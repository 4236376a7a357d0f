UNWIND $rows AS row
MATCH (:<source> {<source_key>: row.source})-[r:<type>]->()
SET r.weight = r.rides / row.total
