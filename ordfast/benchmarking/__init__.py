"""`ordfast bench`: how fast a model is on this machine, in each way that it can run."""
