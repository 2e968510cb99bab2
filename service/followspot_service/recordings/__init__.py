"""Whole videos that a page sends, tracked between keyframes, and exports. They run in a worker."""
