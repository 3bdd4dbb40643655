"""Finds the line that forces a destructive change, and the edit that caused it.

The forcing attribute is evaluated in the base and in the head, as far as the source allows (`evaluate`).
The two results are walked together down to the lines on which they differ (`compare`).
"""
