"""VPQ and STQ from one overlap table per frame."""
