MATCH (stamp:RideGraph {id: 'stamp'})
SET stamp.version = $version, stamp.counts = $counts
