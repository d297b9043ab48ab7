"""Warping, stereo and flow estimators, and lifting to 3D."""
