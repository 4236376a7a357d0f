"""Explaining a fitted rating model: which factors matter overall (`ranking`), and why a ride may be bad (`reasons`).

May import `ml.rating.model`, `ml.insights`, `ml.factors` and `ml.history`.
"""
