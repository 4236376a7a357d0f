"""The Streamlit app. `web/` serves it, and each page is drawn by `frame.show`.

`screens/` holds the pages, and the modules here are the parts that they share. The app imports only `ridegraph` and
`ridegraph.views`, and shows text from users' files only through text.py, tables.py and the modules that draw pictures.
"""
