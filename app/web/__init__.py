"""The web server and its login. `ridegraph app` runs launch.py, which serves server.py, which runs main.py."""
