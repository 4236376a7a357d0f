"""What the app's pages show, as frames and figures. Not part of the public API."""

PASSWORD_VARIABLE = "RIDEGRAPH_APP_PASSWORD"
