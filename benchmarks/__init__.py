"""sr-keras timed beside PyTorch. Run `python -m benchmarks --help` from the checkout."""
