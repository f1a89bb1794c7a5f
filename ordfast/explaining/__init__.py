"""Why an image got its grade: the steps of the tree, and where the model looked."""
