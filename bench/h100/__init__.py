"""What the benchmarks on an H100 share."""
