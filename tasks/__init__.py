"""Experiments, and the commands that run them."""
