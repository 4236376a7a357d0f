"""What Streamlit runs to draw a page. Helper processes import this file too, so it imports nothing until it is run."""

if __name__ == "__main__":
    from app import frame

    frame.show()
