(:Driver {id})-[:DROVE]->(:Ride {id, start_at, end_at, minutes, rating, predicted_rating, unhappy_probability})
(:Passenger {id})-[:TOOK {rating, predicted_rating, unhappy_probability}]->(:Ride)
(:Ride)-[:STOPPED_AT {position}]->(:Spot {id, lat, lon, minute_from, minute_to, km2})
(:Passenger)-[:RODE_WITH {rides, weight}]->(:Driver)
(:Driver)-[:VISITED {rides, weight}]->(:Spot)
(:Passenger)-[:VISITED {rides, weight}]->(:Spot)
(:Spot)-[:NEXT_TO {kind}]->(:Spot)  // 'space' or 'time'
(:Passenger)-[:REQUESTED {at, status, unserved}]->(:Spot)  // requests that did not become rides
(:Passenger)-[:IN_COHORT {arm}]->(:Cohort {name})

// Ids are text and times are local. Your own columns are properties named f_ and the column's name.
// A ride's minutes are right even when the clocks change. Compare a time like r.start_at >= '2024-05-31'.
// A request's unserved is 1 if it is the first of a run of retries that got no ride, and otherwise 0.
// After training, drivers, passengers and spots have an embedding.
