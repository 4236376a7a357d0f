// The drivers who share the most passengers with one driver, among those who drove in the data's last days.
// param: driver
// param: days = 30
// param: top = 20
// The stores share no way to subtract days, so these are the last on which anyone rode.
MATCH (anyones:Ride)
WITH collect(DISTINCT date(anyones.start_at)) AS dates
UNWIND dates AS day
UNWIND dates AS other_day
WITH day, count(CASE WHEN other_day >= day THEN 1 END) AS age
WHERE age <= $days
WITH min(day) AS first_day
MATCH (d:Driver {id: $driver})<-[:RODE_WITH]-(p:Passenger)
MATCH (p)-[:RODE_WITH]->(other:Driver)
WHERE other.id <> d.id
WITH first_day, d.id AS driver, other, count(*) AS shared_passengers
MATCH (other)-[:DROVE]->(r:Ride)
WHERE date(r.start_at) >= first_day
RETURN driver, other.id AS other_driver, shared_passengers, max(r.start_at) AS last_ride
ORDER BY shared_passengers DESC, other_driver
LIMIT $top
