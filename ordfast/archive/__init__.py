"""A resumable grading run: its journal, outputs, shards and Ray."""
