"""The command line, which is a thin front on `ridegraph.Workspace`.

`commands/` holds the commands, `*_text.py` put their results into words, and `terminal.py` prints them. It may import
the rest of `ridegraph`, but nothing heavy (pandas, PyTorch) until a command runs, so that `--help` is quick.
"""
