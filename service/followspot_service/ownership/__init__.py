"""Which replica holds a session, the order of its work, and when it is saved."""
