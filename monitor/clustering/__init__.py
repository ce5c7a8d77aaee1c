"""Base clusterings and the two ways of fusing them, SEA and YACHT: arrays in, arrays out."""
