// Passengers who still ride, but in the data's last days took at most half the rides of as many days before.
// param: days = 30
// param: min_rides = 5
// The stores share no way to subtract days, so only days on which anyone rode are counted.
MATCH (anyones:Ride)
WITH collect(DISTINCT date(anyones.start_at)) AS dates
UNWIND dates AS day
UNWIND dates AS other_day
WITH day, count(CASE WHEN other_day >= day THEN 1 END) AS age
WHERE age <= 2 * $days
WITH min(CASE WHEN age <= $days THEN day END) AS recent_from, min(day) AS before_from
MATCH (p:Passenger)-[:TOOK]->(r:Ride)
WHERE date(r.start_at) >= before_from
WITH p.id AS passenger, max(r.start_at) AS last_ride,
  count(CASE WHEN date(r.start_at) < recent_from THEN 1 END) AS rides_before,
  count(CASE WHEN date(r.start_at) >= recent_from THEN 1 END) AS recent_rides
WHERE rides_before >= $min_rides AND recent_rides > 0 AND 2 * recent_rides <= rides_before
RETURN passenger, rides_before, recent_rides, last_ride
ORDER BY rides_before - recent_rides DESC, passenger
