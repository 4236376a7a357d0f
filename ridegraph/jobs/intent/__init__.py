"""The commands of the intent model, which predicts who will ask for a ride: `train`, `compare`, `score` and `watch`.

They join `ml.intent` to the workspace. They use no graph store, and import no other job.
"""
