// Others' nodes, and those of RideGraph's to which they added a label, a property or a relationship.
// $own has the properties of each of RideGraph's labels, with its key first.
MATCH (n:!RideGraph)
WITH n, [label IN labels(n) WHERE label IN keys($own)][0] AS ours
WITH n, ours, [name IN keys(n) WHERE ours IS NULL OR NOT (name IN $own[ours] OR name STARTS WITH 'f_')] AS added
WHERE ours IS NULL OR size(labels(n)) > 1 OR size(added) > 0 OR EXISTS { (n)-[:!(<types>)]-() }
WITH n, ours, CASE WHEN ours IS NULL THEN added ELSE added + $own[ours][0] END AS names
RETURN elementId(n) AS id, ours, labels(n) AS labels, [name IN names | [name, n[name]]] AS properties
