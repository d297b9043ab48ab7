"""The teacher: large public models that turn unlabelled images into panoptic labels."""
