"""Encoders that turn a frame into a feature pyramid."""
