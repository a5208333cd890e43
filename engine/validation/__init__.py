"""Experiments whose right answers are known, run through the product at its defaults."""
