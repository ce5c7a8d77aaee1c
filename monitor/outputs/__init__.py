"""How the monitor is heard: metrics, health checks, alert hooks and the report."""
