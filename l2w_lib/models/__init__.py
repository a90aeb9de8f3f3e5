"""Classifiers over frozen word vectors, and how they are trained."""
