"""Log lines, and Prometheus metrics for the Pushgateway that ``LLR_PUSHGATEWAY`` names."""
