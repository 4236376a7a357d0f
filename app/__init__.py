"""The Streamlit app. `ridegraph app` runs main.py."""
