MATCH ()-[aside:RIDEGRAPH_ASIDE]->() RETURN count(aside) > 0
