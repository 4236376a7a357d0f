"""The `cohort` and `suppress` commands: choosing audiences for a coupon, saving them, and keeping the opt-out list.

A cohort is a saved definition, and a wave is one audience drawn by it. Start at `saving`, then `draw`. This package may
import `ml`, `ridegraph.workspace`, `ridegraph.ingest`, and the jobs that read lists, score and query.
"""
