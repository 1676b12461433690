"""Entropy coders, image compression and the payload envelope."""
