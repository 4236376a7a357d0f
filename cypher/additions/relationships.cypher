MATCH (a)-[r:!(<types>)]->(b)
RETURN elementId(a) AS source, type(r) AS type, elementId(b) AS target, properties(r) AS properties
