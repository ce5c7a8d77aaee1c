"""Turns what labs have (files, frames, Kafka messages) into cells. Every route ends in `convert.Converter`."""
