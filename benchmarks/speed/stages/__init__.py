"""A module for each stage, found by its name. `run(bench)` measures it, and its docstring says against what."""
