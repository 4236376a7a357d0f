"""The commands that choose who gets a coupon, and measure what it did.

They may import what the other commands may.
"""
