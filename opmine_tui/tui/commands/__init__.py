"""What the UI can be told to do. Keys, slash commands and the palette all go through one table."""
