"""The statistics of coupon trials: `design` plans one, `lift` estimates its effect, and `report` tabulates it.

`activity` says what passengers did before and after. This package works on data frames, and may import `ml.history`.
"""
