"""Who is looking at a page, and what GitHub lets them see."""
