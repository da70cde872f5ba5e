"""Skeletons to fill in, and the checks for them."""
