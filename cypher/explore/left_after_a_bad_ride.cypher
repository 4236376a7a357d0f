// Passengers who gave their latest ride a low rating, and have not ridden since.
// param: stars = 3
MATCH (p:Passenger)-[:TOOK]->(r:Ride)
WITH p, count(*) AS rides, max(r.start_at) AS last_ride
MATCH (p)-[took:TOOK]->(bad:Ride)<-[:DROVE]-(d:Driver)
WHERE bad.start_at = last_ride AND took.rating <= $stars
RETURN p.id AS passenger, d.id AS driver, took.rating AS rating, last_ride, rides
ORDER BY rides DESC, passenger, driver, rating
