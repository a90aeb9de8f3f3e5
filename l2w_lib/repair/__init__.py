"""Undoing disguised words. Ours, and not in the paper. Nothing here imports torch."""
