"""Warping, stereo and flow estimators, and scene flow."""
