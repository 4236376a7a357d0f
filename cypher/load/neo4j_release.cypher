// Without its stamp, an emptied database is free for any workspace.
MATCH (stamp:RideGraph {id: 'stamp'}) DELETE stamp
