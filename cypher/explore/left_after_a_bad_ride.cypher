// Passengers who gave their last ride a low rating, and took no ride in the data's last days.
// param: stars = 3
// param: days = 30
// The stores share no way to subtract days, so these are the last on which anyone rode.
MATCH (anyones:Ride)
WITH collect(DISTINCT date(anyones.start_at)) AS dates
UNWIND dates AS day
UNWIND dates AS other_day
WITH day, count(CASE WHEN other_day >= day THEN 1 END) AS age
WHERE age <= $days
WITH min(day) AS first_day
MATCH (p:Passenger)-[:TOOK]->(r:Ride)
WITH first_day, p, count(*) AS rides, max(r.start_at) AS last_ride
MATCH (p)-[took:TOOK]->(bad:Ride)<-[:DROVE]-(d:Driver)
WHERE bad.start_at = last_ride AND took.rating <= $stars AND date(bad.start_at) < first_day
RETURN p.id AS passenger, d.id AS driver, took.rating AS rating, last_ride, rides
ORDER BY rides DESC, passenger, driver, rating
