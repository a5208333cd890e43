"""Tested differences between populations."""
