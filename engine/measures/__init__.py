"""What is measured on a text: sentiment, toxicity, keywords and classes."""
