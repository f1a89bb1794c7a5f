"""Paths, globs, zips, tars and URLs, as items."""
