"""The ``triton`` back end: one kernel launch for the whole sweep up a forest, and one for the sweep down."""
