// Mark the graph as being updated. No row comes back if another workspace claimed the database first.
MERGE (stamp:RideGraph {id: 'stamp'})
ON CREATE SET stamp.workspace = $workspace
WITH stamp WHERE stamp.workspace = $workspace
SET stamp.folder = $folder
REMOVE stamp.version, stamp.format, stamp.counts
RETURN stamp.id
