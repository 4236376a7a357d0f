SHOW CONSTRAINTS YIELD name, createStatement WHERE NOT name STARTS WITH 'ridegraph_'
RETURN createStatement
