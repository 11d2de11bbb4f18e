"""The benchmarks. Each section is a module whose `run` prints Markdown tables."""
