"""The video data set, its readers, transforms and sampler."""
