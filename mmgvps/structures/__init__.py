"""Label spaces, panoptic maps, flow, cameras and the index of a video."""
