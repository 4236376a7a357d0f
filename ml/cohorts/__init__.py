"""The statistics of coupon trials: `plan` sizes one, `design` draws its arms, and `report` tabulates its result.

`lift` estimates the effect, `adjustment` narrows its interval, and `activity` says what passengers did before and
after. This package works on data frames, and may import `ml.history`.
"""
