MATCH <pattern> WHERE owner[$key] IS NOT NULL RETURN true LIMIT 1
