CREATE NODE TABLE Driver(id STRING PRIMARY KEY, embedding FLOAT[]);
CREATE NODE TABLE Passenger(id STRING PRIMARY KEY, embedding FLOAT[]);
CREATE NODE TABLE Spot(
  id STRING PRIMARY KEY, lat DOUBLE, lon DOUBLE, minute_from INT64, minute_to INT64, km2 DOUBLE, embedding FLOAT[]
);
CREATE NODE TABLE Ride(
  id STRING PRIMARY KEY, start_at TIMESTAMP, end_at TIMESTAMP, minutes DOUBLE,
  rating DOUBLE, predicted_rating DOUBLE, unhappy_probability DOUBLE
);
CREATE NODE TABLE Cohort(name STRING PRIMARY KEY);
CREATE NODE TABLE RideGraph(id STRING PRIMARY KEY, workspace STRING, version STRING);
CREATE REL TABLE DROVE(FROM Driver TO Ride);
CREATE REL TABLE TOOK(FROM Passenger TO Ride, rating DOUBLE, predicted_rating DOUBLE, unhappy_probability DOUBLE);
CREATE REL TABLE STOPPED_AT(FROM Ride TO Spot, position INT64);
CREATE REL TABLE RODE_WITH(FROM Passenger TO Driver, rides INT64, weight DOUBLE);
CREATE REL TABLE VISITED(FROM Driver TO Spot, FROM Passenger TO Spot, rides INT64, weight DOUBLE);
CREATE REL TABLE NEXT_TO(FROM Spot TO Spot, kind STRING);
CREATE REL TABLE REQUESTED(FROM Passenger TO Spot, at TIMESTAMP, status STRING, unserved INT64);
CREATE REL TABLE IN_COHORT(FROM Passenger TO Cohort, arm STRING);
