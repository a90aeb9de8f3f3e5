"""`l2w audit`: attack and defend a user's own classifier. The notebook `your_own_data` puts these parts together."""
