"""Language models, and one way to ask any of them for the probability of a word."""
