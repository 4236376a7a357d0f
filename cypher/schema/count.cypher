MATCH <pattern> RETURN <number> AS part, count(*) AS found
