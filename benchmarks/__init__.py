"""Times nearkin against its fastest peers. Run `python -m benchmarks --help`."""
