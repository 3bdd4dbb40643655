"""Which releases start, and how each goes on to its end."""
