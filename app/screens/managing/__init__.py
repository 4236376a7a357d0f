"""The parts of the Data page that take things back: loads, opt-outs and people."""
