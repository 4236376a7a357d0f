"""The workspace folder on disk: its manifest, settings, lock and graph store, and how a change to it is committed.

Start with `commit`, which holds the commit point. `record/` has the input rows and `runs/` the trained models. This
package may import `ridegraph.ingest`, `ml` and `graph`, but no job, API or view.
"""
