"""A stored model: its description, its folder and its tree."""
