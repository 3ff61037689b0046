"""The graph, the plan and the steps. A step loads, calls llrcore and saves."""
