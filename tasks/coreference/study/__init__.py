"""Experiments 3 and 4: rewrite a corpus, retrain, and probe."""
