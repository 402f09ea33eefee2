"""The databases of examples/ on the real node, with a writing client and a record of who leads."""
