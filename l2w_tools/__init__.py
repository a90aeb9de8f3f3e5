"""What people do with their own files and models, the `l2w` command, and what goes beyond the paper."""
