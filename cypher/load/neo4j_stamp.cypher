MATCH (stamp:RideGraph {id: 'stamp'}) RETURN properties(stamp) AS stamp
