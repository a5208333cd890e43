"""The headless core: corpus, tuning, population, decoding, analysis, insights, session, report."""
