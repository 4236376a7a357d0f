"""What the app's pages show, as frames and figures. This is not part of the public API.

Most views are functions of a `snapshot.Snapshot`, which caches their results. They may import anything in `ridegraph`
but `cli`, and know nothing of Streamlit. Since the app imports only `ridegraph` and these modules, a few of them pass
on (in `__all__`) functions that the pages need from lower layers.
"""

PASSWORD_VARIABLE = "RIDEGRAPH_APP_PASSWORD"
OPEN_VARIABLE = "RIDEGRAPH_APP_OPEN"  # the address that the server opens in a browser once it listens, if any
