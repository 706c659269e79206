"""Speed, memory and quality, beside peers and targets. Run `python -m benchmarks --help`."""
