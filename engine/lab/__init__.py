"""Looking inside the models, and comparing decoders."""
