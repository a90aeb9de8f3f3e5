"""The cached steps that notebooks call, and the means to run many of them at once.

Those behind Tables 2 to 4 import torch inside their functions, so that a cached table is read without it.
"""
