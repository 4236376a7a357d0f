"""The views behind the Cohorts page: whom a coupon could go to, and what earlier coupons did.

Like the other views, it may import anything in `ridegraph` but `cli`.
"""
