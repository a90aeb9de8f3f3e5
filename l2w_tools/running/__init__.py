"""Starting notebooks through papermill, and keeping what they wrote. Nothing here imports torch."""
