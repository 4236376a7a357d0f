"""The commands, in one module for each subject. `cli/main.py` gathers them.

A command's docstring is its `--help` text. Shared flags come from `cli/options.py` and shared wording from
`cli/*_text.py`. The work itself belongs in `Workspace`.
"""
