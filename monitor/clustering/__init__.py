"""Base clusterings, SEA and YACHT: arrays in, arrays out."""
