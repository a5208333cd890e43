"""The terminal UI and the commands."""
