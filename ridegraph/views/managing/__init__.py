"""The views behind the Data page, and the rewording of messages for every page.

Like the other views, it may import anything in `ridegraph` but `cli`.
"""
