"""From what the user types to the stems that models continue."""
