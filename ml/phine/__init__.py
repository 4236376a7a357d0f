"""PHINE (pattern-aware heterogeneous information network embedding): the network and its training.

Algorithm 1 is in `pattern_sampler`, equations 2 and 3 in `skip_gram`, 4 and 5 in `sequence_lstm`, 6 in `network`, 7 in
`gradient_steps`, and equation 1 and Algorithm 2 in `joint_training`. May import `ml.factors` and `ml.history`.
"""
