"""The client and the informer: the only code that speaks to Kubernetes."""
