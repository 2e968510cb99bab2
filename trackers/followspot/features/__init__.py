"""What trackers measure in pixels."""
