RETURN COLLECT { CALL db.labels() YIELD label RETURN label }
  + COLLECT { CALL db.relationshipTypes() YIELD relationshipType RETURN relationshipType } AS names
