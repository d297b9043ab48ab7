"""The terms of equation 5."""
