"""Figures. Each function takes plain data and returns a matplotlib figure, with no user's text in it."""
