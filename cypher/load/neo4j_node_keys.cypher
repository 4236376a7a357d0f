// One page of keys, in the order of their index.
MATCH (n:<label>) WHERE n.<key> > $after
WITH n.<key> AS key ORDER BY key LIMIT 100000
RETURN collect(key) AS keys
