// By default, a path with no upper bound ends after 30 steps, and a large city has more spots across than that.
CALL var_length_extend_max_depth=1000
