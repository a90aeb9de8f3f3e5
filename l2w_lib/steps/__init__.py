"""Cached steps, and the processes that compute them."""
