"""What the input must look like: the tables and their keys, the remembered reading rules, and the limits on size.

`sheet` holds the table of text cells that every file is read into. This package imports only `ridegraph.errors`.
"""
