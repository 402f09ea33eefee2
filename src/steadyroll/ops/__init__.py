"""What running a worker takes: its link to Temporal, logs, metrics and probes."""
