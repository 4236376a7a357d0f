// The edges of one range of sources. A few large records cross the wire far faster than one for each edge.
CALL () {
MATCH (<variable>:<label>) WHERE $first <= <variable>.id <= $last
WITH <variable>
<query>
}
WITH source_type, target_type, collect(source) AS source, collect(target) AS target, collect(weight) AS weight
// However many edges one source has, no record may outgrow the server's memory for messages.
UNWIND range(0, size(source) - 1, 100000) AS first
RETURN source_type, source[first..first + 100000] AS source,
  target_type, target[first..first + 100000] AS target, weight[first..first + 100000] AS weight
