"""The one loop that continues stems for every population at once."""
