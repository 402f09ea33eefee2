"""The public contract: specs, signals, progress, reasons and targets."""
