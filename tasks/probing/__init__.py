"""Putting questions to a language model, and the statistics of its answers."""
