"""Our own CPU encoder, for transformers. Python lists a model's blocks, and C++ runs them."""
