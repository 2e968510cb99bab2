"""A session's rules, free of sockets and of the event loop."""
