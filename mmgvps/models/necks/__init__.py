"""Modules between the pyramid and the head."""
