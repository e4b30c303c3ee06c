"""The ways to run a cell over a forest."""
