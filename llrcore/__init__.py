"""The science of galaxy-llr, as a library that knows nothing of workflows."""
