MATCH (:Driver|Passenger|Ride|Spot)-[r:<types>]->()
CALL (r) { DELETE r } IN TRANSACTIONS OF 20000 ROWS
