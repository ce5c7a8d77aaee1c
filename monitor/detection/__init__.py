"""The model, and the pure judgement of one window against it."""
