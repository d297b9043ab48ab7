"""What mmengine's Runner needs for video, safe checkpoints and CPUs."""
