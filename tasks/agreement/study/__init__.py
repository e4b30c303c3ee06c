"""Encoders by seeds by training sets by augmentation, from one config to one report."""
