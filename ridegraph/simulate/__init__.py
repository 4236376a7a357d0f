"""A simulated city. docs/simulator.md lists its true effects."""
