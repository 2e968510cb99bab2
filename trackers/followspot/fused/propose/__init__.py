"""The first stage: boxes that may be the target."""
