"""Association of instances across frames."""
