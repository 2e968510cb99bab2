"""The default tracker: a dense search proposes, and independent evidence judges."""
