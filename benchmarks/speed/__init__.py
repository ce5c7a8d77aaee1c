"""The speed of every interface beside its peers, on simulated cells. Linux only; docs/speed.md has the figures."""
