"""What a plan may ask of the outside, and the clients that answer: Kubernetes, Prometheus and Temporal."""
