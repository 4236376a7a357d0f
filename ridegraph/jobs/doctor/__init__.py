"""`doctor`: checks of the workspace, its store and the device. They change nothing, and never wait for a writer.

`checkup` runs the checks of the other modules. They may import other jobs and everything below `ridegraph.jobs`.
"""
