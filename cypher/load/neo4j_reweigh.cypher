UNWIND $rows AS row
MATCH (a:<source> {<source_key>: row.source})
CALL (a) {
  MATCH (a)-[r:<type>]->()
  WITH collect(r) AS all, toFloat(sum(r.rides)) AS total
  UNWIND all AS r
  SET r.weight = r.rides / total
}
