"""GPU evidence of single jobs, from epilogs, Jobstats and the node collector, and benchmarks."""
