// The next keys in the order of their index, each with its number of relationships.
MATCH (n:<label>) WHERE n.id > $after
WITH n ORDER BY n.id LIMIT 100000
RETURN collect(n.id) AS keys, collect(COUNT { (n)-->() }) AS degrees
