// A few large records cross the wire far faster than one for each edge.
CALL () {
<query>
}
WITH source_type, target_type, right(source, 1) AS chunk,
  collect(source) AS source, collect(target) AS target, collect(weight) AS weight
RETURN source_type, source, target_type, target, weight
