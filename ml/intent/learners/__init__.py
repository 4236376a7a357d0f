"""What learns intent from the inputs: an LSTM, a DNN, boosted trees, logistic regression, and their ensemble.

This package may import `ml.intent.features`.
"""
