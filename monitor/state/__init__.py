"""The state folder: models, history, the tracker's memory, open windows and undelivered alerts."""
