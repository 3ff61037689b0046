"""Prometheus metrics, sent to the Pushgateway that ``LLR_PUSHGATEWAY`` names."""
