"""Look inside a network, check it, and compare it with others."""
