"""One way to run a model each, the choice between them, and the cache of converted models."""
