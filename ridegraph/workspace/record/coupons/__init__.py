"""The record's saved cohorts and opt-outs, and the one rule for who may get a coupon.

They may import what `ridegraph.workspace.record` may.
"""
