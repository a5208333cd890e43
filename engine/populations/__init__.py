"""Stored populations: their cards, their adapters and where they live."""
