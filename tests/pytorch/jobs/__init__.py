"""PyTorch jobs. Each prints its own readings, which owe nothing to the shim, as `RESULT {json}`."""
