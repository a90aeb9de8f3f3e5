"""Reviews and word vectors: reading, downloading, splitting and tokenizing."""
