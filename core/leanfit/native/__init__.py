"""What kernels are made of: compiling, vector instructions and linear algebra. It knows nothing of models."""
