"""What the app's pages show, as frames and figures. Not part of the public API."""

PASSWORD_VARIABLE = "RIDEGRAPH_APP_PASSWORD"
OPEN_VARIABLE = "RIDEGRAPH_APP_OPEN"  # the address that the server opens in a browser once it listens, if any
