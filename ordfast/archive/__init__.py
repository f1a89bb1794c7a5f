"""Sources of images, and the outputs of a grading job."""
