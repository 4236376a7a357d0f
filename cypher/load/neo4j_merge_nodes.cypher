// Labels and properties that others added to the node stay.
UNWIND $rows AS row
MERGE (n:<label> {<key>: row.<key>})
SET n += {<properties>}
