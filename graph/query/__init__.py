"""Users' own Cypher: checked by a guard, then run in a process with limits."""
