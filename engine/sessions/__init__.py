"""Sessions, one SQLite file each."""
