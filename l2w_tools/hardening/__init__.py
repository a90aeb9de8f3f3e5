"""Hardening, which is ours: clean each text before any classifier reads it, and flag the odd.

`repair`, `guesses` and `vocabulary` import no torch.
"""
