"""Rules that clean a column and keep a record of every change, and recipes of them."""
