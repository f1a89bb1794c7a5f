"""Our own CPU encoder. Python lists a model's blocks, and C++ runs them."""
