// The passengers who come to one spot most.
// param: spot
// param: top = 50
MATCH (p:Passenger)-[v:VISITED]->(s:Spot {id: $spot})
RETURN p.id AS passenger, s.id AS spot, v.rides AS rides
ORDER BY rides DESC, passenger
LIMIT $top
