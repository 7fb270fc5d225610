"""Training runs: `settings.Settings` says what to train, and `run.train` does it with `model.fit`."""
