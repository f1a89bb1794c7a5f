"""Labelled images: their labels, splits, pixels, augmentation and batches."""
