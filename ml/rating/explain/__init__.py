"""Explaining a fitted rating model: which factors matter overall (`ofat`), and why a ride looks unhappy (`reasons`).

May import `ml.rating.model`, `ml.factors` and `ml.history`.
"""
