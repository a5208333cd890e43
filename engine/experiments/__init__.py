"""Looking inside the models, and experiments whose right answers are known."""
