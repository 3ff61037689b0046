"""Running a plan on one machine, or as an Argo workflow."""
