"""Models that are not the paper's: a user's own, a pretrained base, and character n-grams."""
