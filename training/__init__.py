"""Fits the three small networks of `fused` on annotated clips: see docs/fused.md."""
