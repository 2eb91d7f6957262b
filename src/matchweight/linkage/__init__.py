"""A model bound to its records: training it, scoring their pairs and clustering them."""
