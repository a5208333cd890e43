"""Populations on OpenAI-compatible completions servers."""
