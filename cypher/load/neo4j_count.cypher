MATCH <pattern> WITH count(*) AS found RETURN '<name>' AS name, found
