ALTER TABLE <label> ADD <name> <kind>
