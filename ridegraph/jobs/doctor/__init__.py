"""`doctor`: checks of the workspace, its store and the device. They change nothing, and never wait for a writer."""
