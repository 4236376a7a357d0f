// Mark the graph as whole. The counts show later whether anyone else has added to it or deleted from it.
MATCH (stamp:RideGraph {id: 'stamp'})
SET stamp.version = $version, stamp.format = $format, stamp.counts = $counts
