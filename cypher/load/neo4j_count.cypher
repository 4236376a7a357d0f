MATCH <pattern> RETURN count(*)
