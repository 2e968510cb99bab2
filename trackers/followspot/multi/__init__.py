"""Many objects at once: detections in, identities out."""
