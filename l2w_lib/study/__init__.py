"""The cached steps that notebooks call, and the means to run many of them at once."""
