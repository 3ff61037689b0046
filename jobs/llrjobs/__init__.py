"""The study file, the pipeline graph, its steps, the runner and the command line."""
