"""Reading and writing frames, labels, depth, flow, calibration and results."""
