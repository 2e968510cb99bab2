"""The library in the shapes that other tools expect. Each module imports only its own tool."""
