"""Several variants over several seeds, side by side."""
