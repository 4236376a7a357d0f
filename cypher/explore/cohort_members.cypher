// The latest wave of a saved cohort, with each member's rides of all time, not those since the wave.
// param: cohort
MATCH (p:Passenger)-[m:IN_COHORT]->(c:Cohort {name: $cohort})
OPTIONAL MATCH (p)-[:TOOK]->(r:Ride)
RETURN p.id AS passenger, m.arm AS arm, count(r.id) AS rides
ORDER BY passenger
