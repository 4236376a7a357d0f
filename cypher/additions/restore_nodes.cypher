UNWIND $rows AS row
CREATE (n)
SET n = row.properties
FOREACH (label IN row.labels | SET n:$(label))
RETURN collect([row.id, elementId(n)]) AS ids
