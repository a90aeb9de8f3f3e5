"""Defenses. Each is built from one domain's training data, and receives its attack as an argument."""
