SHOW INDEXES YIELD name, type, options WHERE type <> 'LOOKUP'
RETURN name, options.indexConfig['vector.dimensions'] AS size
