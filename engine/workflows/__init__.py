"""What the engine does for each kind of request."""
