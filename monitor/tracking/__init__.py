"""What is remembered between windows: candidates, alerts, and what the next model learns from."""
