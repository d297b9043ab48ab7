"""The kernel head, its targets and its decoding."""
