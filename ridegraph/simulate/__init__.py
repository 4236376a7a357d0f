"""A simulated city whose true effects are known, for the demo, the tests and the benchmarks (docs/simulator.md).

`city.simulate_city` is the entry point. All draws come from one generator, so changing their order changes every file.
`coupons.simulate_coupons` changes a city that has been written, and draws from generators of its own.
Nothing here may import `ml` or `graph`, so that the simulator cannot be shaped to suit the models.
"""
