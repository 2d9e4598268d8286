"""The extension as Python sees it: its catalog of kernels, targets and encodings, and NVRTC."""
