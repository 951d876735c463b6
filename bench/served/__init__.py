"""Real models, serving requests whose sizes vary as they do in use."""
