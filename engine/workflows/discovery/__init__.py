"""Finding themes and disputes unasked. `job.py` runs the whole."""
