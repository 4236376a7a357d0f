// Whether the graph was written before rides had minutes, which every ride with an end now has.
RETURN COLLECT { MATCH (r:Ride) WHERE r.end_at IS NOT NULL RETURN r.minutes IS NULL LIMIT 1 } = [true]
