"""A reader for each format: tables give rows, and documents give plain text."""
