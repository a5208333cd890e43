"""What is measured on each response: sentiment, keywords, terms and classes."""
