"""The speed targets of docs/performance.md. Each module of `stages` has a function `run(bench: Bench) -> None`."""
