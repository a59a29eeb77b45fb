"""The parts of record.py. They run on a release's build, and no test imports them."""
