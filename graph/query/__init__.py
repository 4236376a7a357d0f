"""Users' own Cypher, which `guard` checks, `preparation` adapts to a store and `sandbox` runs within limits.

`worker` is the process that runs it. To start quickly, nothing here imports NumPy, pandas or torch.
"""
