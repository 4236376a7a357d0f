"""Choosing audiences, holding some of them out, and measuring the difference."""
